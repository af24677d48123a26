"""Add a store to tests/stores when a stored format changes: `python -m tests.support.make_store 2`."""

import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.support import CHECKOUT, files
from tests.support.api import expect
from tests.support.server import serve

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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with serve(folder) as api:
            (folder / "recorded.json").write_text(json.dumps(dict(fill(api))))
        with closing(sqlite3.connect(folder / "data/riskmin.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(CHECKOUT / f"tests/stores/{sys.argv[1]}.tar.xz", "x:xz") as store:
            for member in ("recorded.json", "data/riskmin.db", "data/datasets", "data/models"):
                store.add(folder / member, member)
