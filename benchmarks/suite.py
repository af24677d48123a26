"""The public tables, and how a job on one is timed and scored."""

import json
import time
from http.client import HTTPConnection
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.harness import run_job, timed
from benchmarks.problems import data_folder
from riskmin.service.data.cells.levels import Levels

TABLES = "adult bank wine credit attrition cells churn hpc loans leaves diamonds flights".split()  # noqa: SIM905
SUITE = [*TABLES, "strikes", "borrowers"]  # to design on
# To report on. Choose nothing by these.
UNSEEN = "arrests cover health homes juice olives pensions smokers spam stops voices".split()  # noqa: SIM905


class Result(NamedTuple):
    losses: np.ndarray  # by test row
    seconds: float
    model: dict | None = None  # riskmin's, as the API shows it
    one_row_seconds: float = 0.0


def read_part(name, part):
    """Labels keep their spelling."""
    folder = data_folder() / ("unseen" if name in UNSEEN else "suite")
    return pd.read_csv(folder / f"{name}.{part}.csv.gz", dtype={"label": str})


def read(name, develop):
    train = read_part(name, "train")
    if develop:
        return train_test_split(train, test_size=0.25, stratify=train["label"], random_state=0)
    return train, read_part(name, "test")


def losses(probabilities, classes, labels):
    """A class may be a boolean or a number, where its label is the text TRUE or 1."""
    known = Levels(list(classes))
    codes = {label: known.find(label) for label in set(labels)}
    assert len({*codes.values()} - {None}) == len(codes), f"{[*codes]} do not match the classes {classes}"
    assert probabilities.shape == (len(labels), len(classes)), "the probabilities are of other rows"
    own = probabilities[np.arange(len(labels)), [codes[label] for label in labels]]
    return -np.log(np.maximum(own.astype(np.float64), 1e-6))


def trained(api, spec, train):
    """The seconds and the model of the first job on a new dataset."""
    dataset = api.upload(("train.csv", train.to_csv(index=False).encode()))
    seconds, job = timed(lambda: run_job(api, spec | {"dataset_id": dataset["id"], "target": "label"}))
    return seconds, api.read(f"/models/{job['model_id']}")


def by_riskmin(api, spec, train, test):
    seconds, model = trained(api, spec, train)
    rows = api.upload(("test.csv", test.to_csv(index=False).encode()), like=model["dataset_id"])
    probabilities = np.array(api.predict(model, dataset_id=rows["id"])["probabilities"])
    own = losses(probabilities, model["classes"], test["label"])
    return Result(own, seconds, model, one_row(api, model, test))


def one_row(api, model, test):
    """The median time of a request on an open connection, with the client's own share."""
    connection, times = HTTPConnection(api.base_url.host, api.base_url.port), []
    for row in json.loads(test[:200].to_json(orient="records")):
        body = json.dumps({"model_id": model["id"], "instances": [row]}).encode()
        start = time.perf_counter()
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        assert b"predictions" in connection.getresponse().read()
        times.append(time.perf_counter() - start)
    connection.close()
    return np.median(times)


def warm_up(api, spec):
    """On other data, so that no table waits for the compiler."""
    random = np.random.default_rng(0)
    for classes, levels in [(2, 3), (2, 300), (3, 3), (3, 300)]:
        table = pd.DataFrame(random.random((1200, 4)), columns=list("abcd"))
        table["level"] = [f"l{each}" for each in random.integers(levels, size=len(table))]
        table["label"] = (table["a"] * classes).astype(int)
        by_riskmin(api, spec, table, table)
