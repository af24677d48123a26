"""Record bundles in today's format, with their answers: `python -m tests.support.record_bundles`.

Run it once for each new format. The tests hold every later commit to all that are recorded.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from service.models.bundles import VERSION
from tests.support import CHECKOUT, files
from tests.support.record_release import TABLE, fill
from tests.support.server import serve

BUNDLES = CHECKOUT / "tests/releases/bundles"


def later_specs(api):
    random = np.random.default_rng(0)
    length, place = random.lognormal(size=90).round(2), random.normal(size=(90, 2)).round(2)
    columns = {name: cells * 3 for name, cells in TABLE.items() if name != "note"} | {
        "length": length.tolist(),
        "width": (length * random.lognormal(0, 0.2, 90)).round(2).tolist(),
        "price": [f"${row % 8},000.50" for row in range(1, 91)],
        "place": place.tolist(),
        "y": np.where((place[:, 0] > 0.7) ^ (place[:, 1] + np.log(length) > 0), "yes", "no").tolist(),
    }
    table = {"dataset_id": api.upload(files.jsonl(columns))["id"], "target": "y"}
    empty = np.zeros((20, 70_000))
    empty[np.arange(20), 1000 * (np.arange(20) % 4)] = 1
    wide = {"dataset_id": api.upload(files.sparse_npz(empty), files.npy(np.arange(20) % 2))["id"]}
    return {
        "boosting": table | {"model": "boosting", "boosting": {"rounds": 4, "ratios": 1}, "threshold": "f1"},
        "costs": table
        | {"loss": "hinge", "calibrate": True, "missing": "indicator", "costs": {"no": {"yes": 3}}},
        "blend": table | {"model": "auto", "auto": {"families": ["linear", "kernel", "boosting"]}},
        "empty-columns": wide | {"model": "forest", "forest": {"trees": 2}},
    }


def main():
    target, recorded = BUNDLES / f"format-{VERSION}", {}
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as api:
        models = {alias: api.read(f"/models/{alias}") for alias, _ in fill(api)}
        for name, model in (
            models | {name: api.train(spec) for name, spec in later_specs(api).items()}
        ).items():
            (target / f"{name}.riskmin").write_bytes(api.get(f"/models/{model['id']}/export").content)
            rows = api.read(f"/datasets/{model['dataset_id']}/rows", limit=4)["items"]
            recorded[name] = {"instances": rows} | api.predict(model, instances=rows)
    (target / "recorded.json").write_text(json.dumps(recorded))


if __name__ == "__main__":
    main()
