"""Record what a release promises: `python -m tests.support.record_release COMMIT`, on that commit.

It writes tests/releases/COMMIT, which tests/e2e/test_releases.py then holds every later commit to.
It needs PyTorch.
"""

import json
import re
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from tests.support import CHECKOUT, files
from tests.support.api import Api, expect
from tests.support.pictures import bars
from tests.support.processes import run
from tests.support.server import environment, serve

RELEASES = CHECKOUT / "tests/releases"
CLIENT = ("__init__", "answering", "client", "model", "payloads", "pictures", "private_server", "wire")
# A later release trains these with its own defaults. So none has an identifier column or repeated rows, and
# none depends on the clock or on which rows are held out.
QUEUED = ("pairs", "sparse-svm", "network", "forest", "boosting", "costs", "groups", "in-time")
FAR = [{"id": 400}, {"day": "2027-06-15"}, {"day": "2019-02-03"}, {"id": 1_000_000, "day": "2090-01-01"}]
PRINT_HELPS = """
import contextlib, sys
from riskmin.cli import COMMANDS, app

for command in COMMANDS:
    sys.argv[1:] = [command, "--help"]
    with contextlib.suppress(SystemExit):
        app()
"""

TABLE = {
    "size": [row % 7 + 0.5 if row % 5 else None for row in range(30)],
    "kind": ["red", "blue", None] * 10,
    "day": [f"{13 + row % 9}/03/2024" for row in range(30)],
    "note": [f"{['a dull slow film', 'a fine quick read'][row % 2]} n{row}" for row in range(30)],
    "y": ["no", "yes"] * 15,
}


def visits():
    """Every row differs. The label drifts with time, so that a model leans on `id` and on `day`."""
    random, rows = np.random.default_rng(0), np.arange(90)
    length, place = random.lognormal(size=90).round(2), random.normal(size=(90, 2)).round(2)
    chosen = ((place[:, 0] > 0.7) ^ (place[:, 1] + np.log(length) > 0)) | (rows > 65)
    return {
        "id": (rows + 1).tolist(),
        "day": (np.datetime64("2024-01-01") + 3 * rows + random.integers(40, size=90)).astype(str).tolist(),
        "shop": [f"shop {row % 9}" for row in rows],
        "size": TABLE["size"] * 3,
        "length": length.tolist(),
        "width": (length * random.lognormal(0, 0.2, 90)).round(2).tolist(),
        "price": [f"${row % 8},000.50" for row in rows + 1],
        "place": place.tolist(),
        "y": np.where(chosen & (rows > 15), "yes", "no").tolist(),
    }


def specs(api):
    def stored(*uploaded, **fields):
        return {"dataset_id": api.upload(*uploaded)["id"], **fields}

    random, (pictures, shapes) = np.random.default_rng(0), bars(24)
    texts = stored(files.csv(TABLE), target="y")
    numbered = stored(files.jsonl(visits()), target="y")
    table = stored(files.jsonl({name: cells for name, cells in visits().items() if name != "id"}), target="y")
    dense = stored(files.npz(X=random.integers(9, size=(30, 9)), y=np.arange(30) % 3), C=1)
    wide = stored(files.libsvm(random.poisson(0.05, (30, 200)), np.arange(30) % 2), C=1)
    images = stored(files.npz(X=pictures, y=shapes))
    blend = {"model": "auto", "auto": {"families": ["linear", "kernel", "boosting"]}}
    return {
        "table": texts | {"text": {"ngrams": 2}},
        "pairs": dense | {"multiclass": "ovo"},
        "images": dense | {"model": "kernel", "image": {"shape": [3, 3], "deskew": True, "jitter": 1}},
        "sparse-svm": wide | {"model": "kernel", "kernel": {"type": "polynomial"}},
        "landmarks": dense | {"model": "kernel", "kernel": {"landmarks": 5}},
        "network": dense | {"model": "mlp", "mlp": {"hidden": [4]}, "max_epochs": 5},
        "cnn": images | {"model": "cnn", "cnn": {"channels": 2}, "max_epochs": 20},
        "forest": table | {"model": "forest", "forest": {"trees": 3}},
        "boosting": table | {"model": "boosting", "boosting": {"rounds": 4, "ratios": 1}},
        "threshold": table | {"C": 1, "positive": "no", "threshold": "f1"},
        "calibrated": table | {"loss": "hinge", "calibrate": True, "missing": "indicator"},
        "costs": table | {"C": 1, "costs": {"no": {"yes": 3}}},
        "groups": table | {"C": 1, "validation": {"group": "shop", "folds": 3}},
        "in-time": table | {"C": 1, "validation": {"time": "day"}},
        "numbered": numbered | {"C": 1},
        "numbered-blend": numbered | blend,
    }


def instances(api, model):
    """A few of its own rows. Those with an id come again with ids and dates far from any in training."""
    rows = api.read(f"/datasets/{model['dataset_id']}/rows", limit=4)["items"]
    if isinstance(rows[0], dict) and "id" in rows[0]:
        rows += [row | far for row in rows[:2] for far in FAR]
    return rows


@cache
def flags():
    """Those that each command's help lists. One process prints them all, as starting one takes a second."""
    printed = run([sys.executable, "-P", "-c", PRINT_HELPS], env=environment({"COLUMNS": "250"}))
    return {
        text.split()[0]: sorted(set(re.findall(r"(?<![\w-])--[A-Za-z][\w.-]*\w|--C\b", text)))
        for text in printed.split("usage: riskmin ")[1:]
    }


def record_models(api, bundles):
    """Train each spec, under an alias and as a bundle. Returns the answers for its whole dataset."""
    of_datasets, of_instances = {}, {}
    bundles.mkdir()
    for alias, spec in specs(api).items():
        model = api.train(spec)
        expect(api.put(f"/aliases/{alias}", json={"model_id": model["id"]}))
        (bundles / f"{alias}.riskmin").write_bytes(api.get(f"/models/{alias}/export").content)
        rows = instances(api, model)
        of_instances[alias] = {"instances": rows} | api.predict(model, instances=rows)
        of_datasets[alias] = api.predict(model, dataset_id=model["dataset_id"])
    (bundles / "recorded.json").write_text(json.dumps(of_instances))
    return of_datasets


def record_store(folder, release):
    """A model of each kind with its predictions, and queued jobs that would train some of them again."""
    with serve(folder) as api:
        (release / "openapi.json").write_text(json.dumps(api.read("/openapi.json"), indent=1) + "\n")
        (folder / "recorded.json").write_text(json.dumps(record_models(api, release / "bundles")))
    with serve(folder, workers=0, ready=Api.is_alive) as api:
        jobs = {alias: api.read(f"/jobs/{api.read(f'/models/{alias}')['job_id']}") for alias in QUEUED}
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
    (release / "flags.json").write_text(json.dumps(flags(), indent=1) + "\n")
    client = [f"riskmin/{name}.py" for name in CLIENT]
    pack(release / "client.tar.xz", CHECKOUT, client)
