"""Data with very many columns, levels or classes, which each take a way of their own."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from tests.support import files
from tests.support.certificates import recompute
from tests.support.needs import needs

WIDTH = 2**17
PLACES = np.sort(np.random.default_rng(0).choice(WIDTH, 40, replace=False))


def spread(narrow):
    return sparse.csr_array((narrow.data, PLACES[narrow.indices], narrow.indptr), (narrow.shape[0], WIDTH))


@pytest.mark.parametrize(
    "spec",
    [{"lambda": 0.01}, {"scale": "standard", "calibrate": True}, {"model": "forest"}, {"model": "auto"}],
    ids=str,
)
def test_empty_columns_change_nothing_but_the_numbers_of_the_others(embedded_api, spec):
    needs("time")
    api, narrow = embedded_api, sparse.csr_array(sparse.random(200, 40, 0.2, random_state=0))
    labels = 1 * (narrow @ np.sin(np.arange(40)) > 0)
    spec = spec | ({"auto": {"families": ["linear"], "blend": False}} if spec.get("model") == "auto" else {})
    datasets = [api.upload(files.sparse_npz(each), files.npy(labels)) for each in (narrow, spread(narrow))]
    plain, wide = (api.train(spec | {"dataset_id": each["id"]}) for each in datasets)
    scores = np.array(api.predict(plain, dataset_id=datasets[0]["id"])["scores"])
    assert api.predict(wide, dataset_id=datasets[1]["id"])["scores"] == pytest.approx(scores)
    row, unused = spread(narrow)[[0]], int(np.setdiff1d(np.arange(50), PLACES)[0])
    instance = {"indices": [*row.indices.tolist(), unused], "values": [*row.data.tolist(), 5.0]}
    assert api.predict(wide, instances=[instance])["scores"] == pytest.approx(scores[:1])

    route, name = ("importances", "places") if spec.get("model") == "forest" else ("coefficients", "coef")
    columns = [
        [each["column"] for each in api.items(f"/models/{model['id']}/{route}")] for model in (plain, wide)
    ]
    assert PLACES[columns[0]].tolist() == columns[1]
    arrays = [api.arrays(f"/models/{model['id']}/weights")[name] for model in (plain, wide)]
    assert len(arrays[1]) == WIDTH and arrays[1][PLACES] == pytest.approx(arrays[0])
    if name == "coef":
        _, gap = recompute(api.arrays(f"/models/{wide['id']}/certificate"), spread(narrow).toarray())
        assert gap == pytest.approx(wide["metrics"]["duality_gap"], abs=1e-10)


@pytest.mark.parametrize("sizes", [4 + np.arange(45) % 5, np.array([230, 250, 240])], ids=["many", "large"])
def test_pairs_of_unequal_classes_are_libsvms(embedded_api, sizes):
    needs("time")
    api, random, labels = embedded_api, np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    features = random.normal(size=(len(sizes), 5))[labels] + random.normal(size=(len(labels), 5))
    dataset = api.upload(files.npz(X=features, y=labels))
    spec = {"model": "kernel", "C": 2, "kernel": {"gamma": 0.2}, "epsilon": 1e-8}
    model = api.train(spec | {"dataset_id": dataset["id"]})
    peer = SVC(C=2, gamma=0.2, tol=1e-8, decision_function_shape="ovo").fit(features, labels)
    scores = np.array(api.predict(model, dataset_id=dataset["id"])["scores"])
    np.testing.assert_allclose(scores, -peer.decision_function(features), atol=2e-3)
    objective, gap = recompute(api.arrays(f"/models/{model['id']}/certificate"), features)
    assert objective == pytest.approx(model["metrics"]["objective"]) and -1e-12 < gap / objective < 1.1e-8
    shape = api.arrays(f"/models/{model['id']}/weights")["coef"].shape
    assert shape == (model["metrics"]["nonzeros"], scores.shape[1])


def test_a_network_learns_levels_that_each_batch_has_few_of(embedded_api):
    needs("time")
    levels = np.arange(6000) % 600
    labels = np.random.default_rng(0).integers(2, size=600)[levels]
    dataset = embedded_api.upload(files.table(level=[f"l{each}" for each in levels], y=labels.tolist()))
    spec = {
        "model": "mlp",
        "mlp": {"hidden": [16]},
        "solver_options": {"batch_size": 100},
        "max_epochs": 8,
        "C": 10,
    }
    model = embedded_api.train(spec | {"dataset_id": dataset["id"], "target": "y"})
    assert model["metrics"]["error_rate"] < 0.01
