"""Record what a release promises: `python -m tests.support.record_release COMMIT`, on that commit.

It writes tests/releases/COMMIT, which tests/e2e/test_releases.py then holds every later commit to.
"""

import json
import re
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support import CHECKOUT, files
from tests.support.api import Api, expect
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment, serve

RELEASES = CHECKOUT / "tests/releases"
COMMANDS = ("serve", "worker", "train", "predict", "migrate", "compile")

TABLE = {
    "size": [row % 7 + 0.5 if row % 5 else None for row in range(30)],
    "kind": ["red", "blue", None] * 10,
    "day": [f"{13 + row % 9}/03/2024" for row in range(30)],
    "note": [f"{['a dull slow film', 'a fine quick read'][row % 2]} n{row}" for row in range(30)],
    "y": ["no", "yes"] * 15,
}


def fill(api):
    random = np.random.default_rng(0)
    table = {"dataset_id": api.upload(files.csv(TABLE))["id"], "target": "y"}
    dense = {
        "dataset_id": api.upload(files.npz(X=random.integers(9, size=(30, 9)), y=np.arange(30) % 3))["id"],
        "C": 1,
    }
    wide = {
        "dataset_id": api.upload(files.libsvm(random.poisson(0.05, (30, 200)), np.arange(30) % 2))["id"],
        "C": 1,
    }
    specs = {
        "table": table | {"text": {"ngrams": 2}},
        "pairs": dense | {"multiclass": "ovo"},
        "images": dense | {"model": "kernel", "image": {"shape": [3, 3], "deskew": True, "jitter": 1}},
        "sparse-svm": wide | {"model": "kernel", "kernel": {"type": "polynomial"}},
        "landmarks": dense | {"model": "kernel", "kernel": {"landmarks": 5}},
        "network": dense | {"model": "mlp", "mlp": {"hidden": [4]}, "max_epochs": 5},
        "forest": table | {"model": "forest", "forest": {"trees": 3}},
    }
    for alias, spec in specs.items():
        model = api.train(spec)
        expect(api.put(f"/aliases/{alias}", json={"model_id": model["id"]}))
        yield alias, api.predict(model, dataset_id=spec["dataset_id"])


def flags(command):
    """Those that its help lists."""
    text = run([SCRIPTS / "riskmin", command, "--help"], env=environment({"COLUMNS": "250"}))
    return sorted(set(re.findall(r"(?<![\w-])--[A-Za-z][\w.-]*\w|--C\b", text)))


def record_store(folder, release):
    """A model of each kind with its predictions, and a queued job that would train each again."""
    with serve(folder) as api:
        (release / "openapi.json").write_text(json.dumps(api.read("/openapi.json"), indent=1) + "\n")
        (folder / "recorded.json").write_text(json.dumps(recorded := dict(fill(api))))
    with serve(folder, workers=0, ready=Api.is_alive) as api:
        jobs = {alias: api.read(f"/jobs/{api.read(f'/models/{alias}')['job_id']}") for alias in recorded}
        queued = {alias: api.submit(job["spec"])["id"] for alias, job in jobs.items()}
        (folder / "queued.json").write_text(json.dumps(queued))
    with closing(sqlite3.connect(folder / "data/riskmin.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    stored = [f"data/{name}" for name in ("riskmin.db", "datasets", "models", "queue")]
    pack(release / "store.tar.xz", folder, ["recorded.json", "queued.json", *stored])


def pack(archive, folder, members):
    with tarfile.open(archive, "x:xz") as packed:
        for member in members:
            packed.add(folder / member, member)


if __name__ == "__main__":
    release = RELEASES / sys.argv[1]
    release.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        record_store(Path(name), release)
    (release / "flags.json").write_text(json.dumps({each: flags(each) for each in COMMANDS}, indent=1) + "\n")
    client = [f"riskmin/{name}.py" for name in ("__init__", "client", "payloads")]
    pack(release / "client.tar.xz", CHECKOUT, client)
