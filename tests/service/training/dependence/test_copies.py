"""Copies of a row are held out with it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from riskmin.service.data.features import fingerprints
from tests.service.training.dependence.checks import SHUFFLE, comes_true, on_fresh, rule
from tests.support import files, pictures, traps
from tests.support.api import codes
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, trained


def test_an_oversampled_class_stays_in_one_fold(embedded_api):
    needs("time")
    source = rule(3, level=-2.6)
    frame, fresh = (traps.oversampled(source.table(rows), source.random) for rows in (300, 4000))
    auto = {"model": "auto", "auto": {"families": ["linear", "forest"]}}
    model, fooled = (
        trained(embedded_api, frame, **auto),
        trained(embedded_api, frame, model="forest", **SHUFFLE),
    )
    assert model["split"]["by"] == "copies" and model["validation"]["rows"] == len(frame)
    assert comes_true(embedded_api, model, fresh) and not comes_true(embedded_api, fooled, fresh)
    assert model["split"]["shuffled_error_rate"] == pytest.approx(fooled["validation"]["error_rate"], abs=0.1)
    linear = trained(embedded_api, frame)
    assert (
        on_fresh(embedded_api, model, fresh)["log_loss"]
        < 1.1 * on_fresh(embedded_api, linear, fresh)["log_loss"]
    )


def test_three_rows_that_were_drawn_a_hundred_times_are_copies(embedded_api):
    source = rule()
    frame = traps.oversampled(traps.frame(source.features(300), np.arange(300) < 3), source.random)
    model = trained(embedded_api, frame, model="boosting")
    assert model["split"]["by"] == "copies" and model["validation"]["error_rate"] > 0.3


@pytest.mark.parametrize("family", ["boosting", "forest", "mlp"])
def test_a_file_appended_to_itself_gives_the_single_files_model(embedded_api, family):
    needs("time")
    once = customers(600)
    twice = pd.concat([once, once]).assign(id=range(1200))  # a loader has numbered them afresh
    single, double = (trained(embedded_api, each, **FAMILIES[family]) for each in (once, twice))
    scores = [
        embedded_api.predict(each, dataset_id=single["dataset_id"])["scores"] for each in (single, double)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)
    if held := single["validation"]:
        assert double["validation"]["rows"] == 1200
        assert double["validation"]["error_interval"] == pytest.approx(held["error_interval"], abs=1e-3)


def test_credit_appended_to_itself_gets_about_the_same_rounds(embedded_api, test_data):
    once = pd.read_csv(test_data / "suite/credit.train.csv.gz").rename(columns={"label": "y"})
    single, double = (
        trained(embedded_api, each, model="boosting") for each in (once, pd.concat([once, once]))
    )
    assert double["spec"]["boosting"]["rounds"] == pytest.approx(
        single["spec"]["boosting"]["rounds"], rel=0.5
    )
    assert double["validation"]["log_loss"] == pytest.approx(single["validation"]["log_loss"], rel=0.03)


def test_copies_leave_a_stated_objective_as_it_is(embedded_api):
    frame = traps.copies(np.random.default_rng(0)).training
    merged, plain = (
        trained(embedded_api, frame, C=1, epsilon=1e-9, **each) for each in ({"validation": {}}, SHUFFLE)
    )
    assert merged["split"]["by"] == "copies" and merged["lambda"] == pytest.approx(plain["lambda"])
    assert merged["metrics"]["objective"] == pytest.approx(plain["metrics"]["objective"], rel=1e-7)
    assert merged["risk_bound"] is None and plain["risk_bound"]


def noise_in_triplicate(kind):
    random = np.random.default_rng(0)
    order, labels = random.permutation(360) % 120, random.integers(2, size=120)
    values = random.normal(size=(120, 60))
    if kind == "text":
        texts = [" ".join(f"word{each}" for each in random.integers(300, size=12)) for _ in labels]
        cased = [texts[row].upper() if at % 2 else texts[row] for at, row in enumerate(order)]
        return files.table(note=cased, y=labels[order])
    if kind == "pictures":
        saved = [pictures.saved(random.integers(0, 256, (8, 8, 3), np.uint8)) for _ in labels]
        return "all.zip", pictures.zipped(
            {f"c{labels[row]}/{at}.png": saved[row] for at, row in enumerate(order)}
        )
    if kind == "sparse":
        return files.libsvm((values * (values > 1))[order], labels[order])
    return files.npz(X=values[order], y=labels[order])


@pytest.mark.parametrize("kind", ["text", "dense", "sparse", "pictures"])
def test_copies_are_found_in_every_kind_of_data(embedded_api, kind):
    needs("time")
    dataset = embedded_api.upload(noise_in_triplicate(kind))
    spec = {"dataset_id": dataset["id"], "model": "forest"} | ({"target": "y"} if kind == "text" else {})
    model = embedded_api.train(spec)
    assert model["split"]["by"] == "copies" and model["split"]["shuffled_error_rate"] < 0.2
    assert model["validation"]["error_rate"] > 0.35 and "no_better_than_constant" in codes(model)
    assert embedded_api.evaluate(model, dataset)["seen_rows"] == 360


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_dense_matrix_has_the_fingerprints_of_its_sparse_form(dtype, monkeypatch):
    values = np.random.default_rng(0).normal(size=(50, 37)).astype(dtype)
    values[:, :4] = 0.0, -0.0, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).min
    monkeypatch.setattr(fingerprints, "_WORTH_COMPILING", 0)
    assert (fingerprints.of_matrix(values) == fingerprints.of_matrix(sparse.csr_array(values))).all()
