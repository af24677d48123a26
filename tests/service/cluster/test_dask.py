"""Fits on a real Dask scheduler and two worker processes, over TLS."""

import numpy as np
import pytest

from tests.support.api import codes, expect, problem
from tests.support.certificates import check
from tests.support.dask_cluster import dask_cluster, tls_settings
from tests.support.files import jsonl, npy, npz, sparse_npz
from tests.support.needs import needs
from tests.support.oracle import random_case
from tests.support.processes import free_port
from tests.support.server import serve
from tests.support.tables import customers, stored


@pytest.fixture(scope="module")
def dask(tmp_path_factory, certificates):
    with dask_cluster(tmp_path_factory.mktemp("dask"), tls_settings(certificates)) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture(scope="module")
def server(dask, certificates, tmp_path_factory):
    settings = {"RISKMIN_DASK_ADDRESS": dask.address} | tls_settings(certificates)
    with serve(tmp_path_factory.mktemp("server"), settings) as api:
        yield api


def both(api, spec):
    """The cluster's model and one machine's, whose objectives must agree within their gaps."""
    spread, alone = (api.train(spec | {"distributed": each}) for each in (True, False))
    assert (spread["cluster"], alone["cluster"]) == ({"workers": 2, "shards": 2}, None)
    assert spread["converged"] and spread["criterion"] == "duality_gap"
    assert spread["lambda"] == pytest.approx(alone["lambda"], rel=1e-9)
    for one, other in ((spread["metrics"], alone["metrics"]), (alone["metrics"], spread["metrics"])):
        assert one["objective"] - one["duality_gap"] <= other["objective"] * (1 + 1e-12)
    return spread, alone


def spec_of(api, case):
    return {"dataset_id": api.upload(npz(X=case.features, y=case.labels))["id"], "lambda": 0.01}


@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic_net"])
@pytest.mark.parametrize(
    ("loss", "classes"), [("logistic", 2), ("logistic", 3), ("squared_hinge", 2), ("hinge", 2)]
)
def test_each_loss_and_penalty(server, loss, classes, penalty):
    needs("time")
    case = random_case(0, rows=300, width=8, classes=classes, shift=1.0)
    spread, _ = both(server, spec_of(server, case) | {"loss": loss, "penalty": penalty})
    check(server, spread, case.features)


@pytest.mark.parametrize(
    "spec",
    [
        {"intercept": False, "scale": "unit_rows", "solver": "newton"},
        {"scale": "standard", "class_weight": "balanced", "epsilon": "statistical"},
        {"multiclass": "ovo", "lambda": None, "C": 0.1, "scale": "global"},
        {"solver": "nesterov", "penalty": "l1", "epsilon": 0.05},
    ],
    ids=str,
)
def test_sparse_rows_sorted_by_class(server, spec):
    """So the first shard lacks a class."""
    needs("time")
    case = random_case(1, rows=300, width=40, classes=3, density=0.1)
    order = np.argsort(case.labels)
    case = case._replace(features=case.features[order], labels=case.labels[order])
    spread, _ = both(server, spec_of(server, case) | spec)
    check(server, spread, case.features)


@pytest.mark.parametrize("spec", [{"solver": "newton"}, {"penalty": "l1", "lambda": 0.0012}], ids=str)
def test_a_hessian_too_large_to_form(server, spec):
    needs("time")
    case = random_case(2, rows=1000, width=9000, density=0.004)
    dataset = server.upload(sparse_npz(case.features), npy(case.labels))
    spread, _ = both(server, {"dataset_id": dataset["id"], "lambda": 0.01, "epsilon": 1e-3} | spec)
    check(server, spread, case.features)


def test_a_table_with_weights_folds_and_a_chosen_lambda(server):
    table = customers(400).assign(weight=np.arange(400) % 3)
    table.loc[::9, "spend"] = np.nan
    table.loc[4, "noise"] = 1e200  # an outlier
    spec = {"dataset_id": stored(server, table)["id"], "target": "y", "weight": "weight"}
    spread, alone = both(server, spec | {"validation": {"folds": 2}, "calibrate": True})
    assert codes(spread) == codes(alone) and "outlier" in codes(spread)
    for figure in ("rows", "log_loss", "auc"):
        assert spread["validation"][figure] == pytest.approx(alone["validation"][figure], rel=0.01)
    instances = customers(20, seed=1).drop(columns="y").to_dict("records")
    ours, theirs = (server.predict(each, instances=instances)["probabilities"] for each in (spread, alone))
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_tags(server):
    case = random_case(3, rows=120, width=2)
    tags = [["all", *["a"] * int(label), *["one"] * (row == 0)] for row, label in enumerate(case.labels)]
    dataset = server.upload(jsonl(dict(zip("uv", case.features.T.tolist(), strict=True)) | {"y": tags}))
    spec = {"dataset_id": dataset["id"], "target": "y", "lambda": 0.01, "validation": {"folds": 2}}
    check(server, both(server, spec)[0], case.features)


def test_another_dataset_is_held_out_on_the_cluster_too(server):
    other = customers(100, seed=1)
    other.loc[99, "plan"] = "new"
    held = stored(server, other)
    spec = {"dataset_id": stored(server, customers(200))["id"], "target": "y", "lambda": 0.01}
    spread, _ = both(server, spec | {"validation": {"dataset_id": held["id"]}})
    assert spread["validation"]["log_loss"] == pytest.approx(server.evaluate(spread, held)["log_loss"])
    assert codes(spread["validation"]) == ["unseen_category"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"model": "forest"}, "model forest"),
        ({"model": "auto"}, "compares several"),
        ({"solver": "saga"}, "solver saga"),
        ({"penalty": "l0"}, "l2, l1 or elastic_net"),
        ({"max_complexity": 1}, "max_complexity"),
    ],
)
def test_what_a_cluster_cannot_fit_is_refused_at_once(server, spec, cause):
    spec = {"dataset_id": "example", "target": "diagnosis", "distributed": True} | spec
    assert cause in problem(server.post("/train", json=spec))


def test_a_small_job_stays_on_one_machine(server):
    model = server.train({"dataset_id": "example", "target": "diagnosis", "lambda": 0.01})
    assert (model["cluster"], codes(model)) == (None, [])


@pytest.fixture(scope="module")
def slow_spec(server):
    spec = spec_of(server, random_case(3, rows=300, width=8, shift=3.0))
    return spec | {"distributed": True, "solver": "gradient", "solver_options": {"step": 1e-3}}


def wait_for_a_fit(api, job):
    assert any(event.data.get("stage") == "fit" and event.data["iteration"] for event in api.events(job))


def test_cancelling_and_max_seconds(server, slow_spec):
    needs("time")
    job = server.submit(slow_spec)
    wait_for_a_fit(server, job)
    assert expect(server.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    model = server.train(slow_spec | {"max_seconds": 1})
    assert model["stop_reason"] == "max_seconds" and model["cluster"]


def test_calibrating_when_no_time_is_left_for_folds(server, slow_spec):
    model = server.train(slow_spec | {"loss": "squared_hinge", "calibrate": True, "max_seconds": 0.01})
    assert model["cluster"] and "not_calibrated" in codes(model)


def test_killing_a_worker_changes_no_bit(server, dask):
    needs("time")
    spec = {"dataset_id": stored(server, customers())["id"], "target": "y", "loss": "hinge", "lambda": 0.01}
    spec |= {"distributed": True, "epsilon": 1e-3}
    calm = server.train(spec)
    job = server.submit(spec)
    wait_for_a_fit(server, job)
    dask.kill_a_worker()
    assert server.read(f"/jobs/{job['id']}")["status"] == "running"
    troubled = server.model_of(job)
    dask.add_workers(1)
    one, other = (server.arrays(f"/models/{each['id']}/certificate") for each in (calm, troubled))
    for name in ("coef", "intercept", "dual"):
        np.testing.assert_array_equal(one[name], other[name])


def test_losing_the_scheduler_fails_the_job(server, dask, slow_spec):
    """It comes last, as it leaves no cluster."""
    needs("time")
    job = server.submit(slow_spec)
    wait_for_a_fit(server, job)
    dask.scheduler.kill()
    assert server.finish(job)["error"]["code"] == "cluster_unavailable"


def test_an_absent_scheduler(tmp_path):
    needs("time")
    spec = {"dataset_id": "example", "target": "diagnosis", "lambda": 0.01}
    with serve(tmp_path, {"RISKMIN_DASK_ADDRESS": f"tcp://127.0.0.1:{free_port()}"}) as api:
        error = api.finish(api.submit(spec | {"distributed": True}))["error"]
        model = api.train(spec)
    assert error["code"] == "cluster_unavailable" and "does not answer" in error["message"]
    assert model["converged"] and (model["cluster"], codes(model)) == (None, ["cluster_unavailable"])


def test_without_an_address_there_is_no_cluster(embedded_api, wdbc_spec):
    assert "RISKMIN_DASK_ADDRESS" in problem(
        embedded_api.post("/train", json=wdbc_spec | {"distributed": True})
    )
