"""What an earlier release stored must open, and predict what it did then."""

import json
import tarfile

import numpy as np
import pytest

from tests.support import CHECKOUT
from tests.support.server import serve


@pytest.mark.parametrize(
    "archive", sorted((CHECKOUT / "tests/stores").glob("*.tar.xz")), ids=lambda path: path.name
)
def test_a_committed_store_gives_its_recorded_predictions(archive, tmp_path):
    with tarfile.open(archive) as store:
        store.extractall(tmp_path, filter="data")
    recorded = json.loads((tmp_path / "recorded.json").read_text())
    with serve(tmp_path) as api:
        assert {api.read(f"/models/{alias}")["spec"]["model"] for alias in recorded} == {
            "linear",
            "kernel",
            "mlp",
            "forest",
        }
        for alias, expected in recorded.items():
            model = api.read(f"/models/{alias}")
            found = api.predict({"id": alias}, dataset_id=model["dataset_id"])
            assert found["predictions"] == expected["predictions"]
            assert np.allclose(found["scores"], expected["scores"], rtol=1e-6, atol=1e-6)
            assert list(api.events({"id": model["job_id"]}))[-1].data["model_id"] == model["id"]
        assert api.train(api.read("/models/table")["spec"])["converged"]
