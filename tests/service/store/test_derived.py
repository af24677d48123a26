"""What is kept beside a large matrix from one job to the next."""

import numpy as np
from scipy import sparse

from tests.support import files
from tests.support.server import serve


def test_derived_arrays_change_no_model_and_go_with_their_dataset(tmp_path):
    random = np.random.default_rng(0)
    features = sparse.random_array((2000, 600_000), density=1e-3, format="csr", rng=random)
    content = files.saved("wide.npz", lambda file: sparse.save_npz(file, features, compressed=False))
    with serve(tmp_path) as api:
        dataset = api.upload(content, files.npy(random.integers(2, size=2000)))
        spec = {"dataset_id": dataset["id"], "lambda": 1e-3}
        first = api.train(spec)
        assert list((tmp_path / "data/derived").rglob("*.npy"))
        second = api.train(spec)
        one, other = (api.arrays(f"/models/{model['id']}/weights")["coef"] for model in (first, second))
        assert first["converged"] and np.array_equal(one, other)
        api.delete(f"/datasets/{dataset['id']}").raise_for_status()
        assert not list((tmp_path / "data/derived").rglob("*.npy"))
