"""Upload, train, watch and predict on WDBC: what every way of running riskmin must be able to do."""

import csv

import numpy as np

from tests.support import WDBC
from tests.support.files import npz


def read_wdbc():
    """The feature names, the features and the labels, read without riskmin."""
    header, *rows = csv.reader(WDBC.read_text().splitlines())
    return header[:-1], np.array([row[:-1] for row in rows], float), np.array([row[-1] for row in rows])


def run_main_job(api):
    names, features, labels = read_wdbc()
    dataset = api.upload(WDBC)
    assert (dataset["kind"], dataset["rows"]) == ("table", 569), dataset

    job = api.submit({"dataset_id": dataset["id"], "target": "diagnosis", "lambda": 0.001})
    *progress, end = api.events(job)
    assert end.data["status"] == "succeeded", end
    assert progress[-1].data["epsilon_reached"] <= 1e-4, progress

    model = api.read(f"/models/{end.data['model_id']}")
    assert model["converged"] and model["criterion"] == "duality_gap", model
    assert model["classes"] == ["B", "M"], model

    instances = [dict(zip(names, row, strict=True)) for row in features.tolist()]
    error_rate = np.mean(api.predict(model, instances=instances)["predictions"] != labels)
    assert error_rate == model["metrics"]["error_rate"] < 0.02, (error_rate, model)
    return model


def endless(api):
    """Coordinate descent on random labels, with almost no penalty, would need hours."""
    random = np.random.default_rng(0)
    dataset = api.upload(npz(X=random.normal(size=(2000, 50)) + 10, y=random.integers(2, size=2000)))
    return {
        "dataset_id": dataset["id"],
        "loss": "hinge",
        "solver": "dual_cd",
        "lambda": 1e-9,
        "epsilon": 1e-9,
        "max_epochs": 10**9,
    }
