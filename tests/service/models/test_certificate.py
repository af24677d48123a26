"""The function printed in docs/certificate.md, run on what the server hands out."""

import numpy as np
import pytest

from tests.support import CHECKOUT
from tests.support.certificates import DEFINITION, USAGE, check, recompute
from tests.support.files import npz, table
from tests.support.needs import needs
from tests.support.oracle import random_case


def test_the_documented_usage_prints_the_models_figures(api, model, tmp_path, monkeypatch):
    (tmp_path / "certificate.npz").write_bytes(api.get(f"/models/{model['id']}/certificate").content)
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    monkeypatch.chdir(tmp_path)
    printed = []
    exec(DEFINITION + USAGE, {"print": printed.extend})
    assert printed == pytest.approx(
        [model["metrics"]["objective"], model["metrics"]["duality_gap"]], abs=1e-12
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("density", [0.1, 1.0])
@pytest.mark.parametrize(
    "spec",
    [
        {"scale": "standard", "class_weight": "balanced"},
        {"penalty": "l1", "scale": "global"},
        {"scale": "robust", "calibrate": True},
        {"penalty": "l1", "multiclass": "ovr", "max_epochs": 2},
        {"loss": "squared_hinge", "penalty": "elastic_net", "l1_ratio": 0.3, "intercept": False},
        {"loss": "hinge", "scale": "unit_rows"},
        {"multiclass": "ovo", "lambda": None, "C": 1},
        {"model": "additive", "additive": {"pairs": 2}, "class_weight": "balanced", "max_epochs": 2},
        {"model": "kernel", "scale": "standard", "class_weight": "balanced", "lambda": None, "C": 1},
        {"model": "kernel", "kernel": {"type": "polynomial"}, "multiclass": "ovr", "max_epochs": 1},
        {"model": "kernel", "image": {"shape": [5, 8], "jitter": 1}},
        {"model": "kernel", "kernel": {"landmarks": 30}, "loss": "logistic"},
    ],
    ids=str,
)
def test_the_gap_can_be_recomputed(embedded_api, spec, density, classes):
    needs("time")
    case = random_case(0, rows=200, width=40, classes=classes, density=density, shift=1.0)
    dataset = embedded_api.upload(npz(X=case.features, y=case.labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "lambda": 0.002} | spec)
    check(embedded_api, model, case.features)


def test_a_table_with_categories_and_missing_values(embedded_api):
    case = random_case(1, rows=60, width=1)
    size = np.where(np.arange(60) % 7 == 0, np.nan, case.features[:, 0])
    colour = np.array(["red", "green", "blue"])[np.arange(60) % 3]
    dataset = embedded_api.upload(table(size=size, colour=colour, y=case.labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.01})
    columns = {"size": size} | {f"colour={level}": colour == level for level in colour}
    names = embedded_api.arrays(f"/models/{model['id']}/certificate")["feature_names"]
    check(embedded_api, model, np.column_stack([columns[name] for name in names]))


def test_a_forged_dual_point_is_rejected(embedded_api):
    case = random_case(2)
    dataset = embedded_api.upload(npz(X=case.features, y=case.labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "lambda": 0.01})
    certificate = embedded_api.arrays(f"/models/{model['id']}/certificate")
    certificate["dual"][case.labels == 0] /= 2
    with pytest.raises(AssertionError):
        recompute(certificate, case.features)
