"""`search`, against the same specs trained one by one."""

import numpy as np
import pytest

from tests.support.api import codes, problem
from tests.support.files import npz
from tests.support.needs import needs


def searched(api, spec):
    model = api.train(spec)
    return model, api.items(f"/models/{model['id']}/leaderboard")


def test_every_combination_is_judged_on_the_same_folds_and_the_best_is_fitted(embedded_api, wdbc_spec):
    needs("time")
    search = {"C": [0.001, 1, 1000], "scale": ["standard", "global"]}
    model, board = searched(embedded_api, wdbc_spec | {"search": search})
    tried = sorted((entry["spec"]["C"], entry["spec"]["scale"]) for entry in board)
    assert tried == sorted((C, scale) for C in search["C"] for scale in search["scale"])
    alone = [embedded_api.train(entry["spec"]) for entry in board]
    for name in ("log_loss", "error_rate", "auc"):
        assert [entry[name] for entry in board] == pytest.approx([each["validation"][name] for each in alone])
    assert board == sorted(board, key=lambda entry: entry["log_loss"])
    assert [entry["weight"] for entry in board] == [1, 0, 0, 0, 0, 0]
    assert model["spec"] == board[0]["spec"] and model["spec"]["search"] is None
    assert (
        model["metrics"]["objective"] == alone[0]["metrics"]["objective"] and model["metrics"]["duality_gap"]
    )
    last = embedded_api.read(f"/jobs/{model['job_id']}")["progress"]
    assert (last["done"], last["total"], last["duality_gap"]) == (31, 31, model["metrics"]["duality_gap"])
    assert "no_leaderboard" in embedded_api.get(f"/models/{alone[0]['id']}/leaderboard").json()["type"]


def test_without_probabilities_errors_decide(embedded_api, wdbc_spec):
    spec = wdbc_spec | {"model": "kernel", "C": 10, "search": {"kernel.gamma": [10, 0.01, 1e-7]}}
    model, board = searched(embedded_api, spec)
    assert model["spec"]["kernel"]["gamma"] == 0.01 and board[0]["log_loss"] is None
    assert board == sorted(board, key=lambda entry: entry["error_rate"])


def test_families_and_class_weights_are_compared_by_the_specs_metric(embedded_api, wdbc_spec):
    needs("time")
    search = {"model": ["forest", "linear", "boosting"], "class_weight": [None, {"M": 50}]}
    validation = {"fraction": 0.3, "metric": "average_precision"}
    _, board = searched(embedded_api, wdbc_spec | {"search": search, "validation": validation})
    assert len(board) == 6 and board == sorted(board, key=lambda entry: -entry["average_precision"])
    weighted = next(entry for entry in board if entry["spec"]["class_weight"])
    assert weighted["error_rate"] == pytest.approx(
        embedded_api.train(weighted["spec"])["validation"]["error_rate"]
    )


def test_luck_is_taken_out_of_a_winners_figures(embedded_api):
    """The labels are noise, so every model gets half of new rows wrong."""
    needs("time")
    spec = {"model": "forest", "forest": {"trees": 1, "min_leaf": 1}, "search": {"seed": list(range(30))}}
    spec["validation"], figures = {"folds": 2, "metric": "error_rate"}, []
    for values in np.random.default_rng(0).normal(size=(4, 100, 5)):
        dataset = embedded_api.upload(npz(X=values, y=np.arange(100) % 2))
        model, (best, *_) = searched(embedded_api, spec | {"dataset_id": dataset["id"]})
        figures.append((best["error_rate"], model["validation"]["error_rate"], model["validation"]["auc"]))
        assert ("lucky_winner" in codes(model)) == (figures[-1][1] > figures[-1][0] + 1e-9)
    flattering, error_rate, auc = np.mean(figures, axis=0)
    assert flattering < 0.43 and (error_rate, auc) == pytest.approx((0.5, 0.5), abs=0.05)


def test_a_candidate_without_a_model_comes_last(embedded_api, wdbc_spec):
    spec = wdbc_spec | {"ignore": [], "penalty": "l1", "intercept": True, "validation": {"fraction": 0.3}}
    dataset = embedded_api.upload(npz(X=np.arange(60.0)[:, None] % 7, y=np.arange(60) % 2))
    spec |= {"dataset_id": dataset["id"], "target": None, "search": {"max_risk": [1e-9, 0.8]}}
    model, board = searched(embedded_api, spec)
    assert model["spec"]["max_risk"] == 0.8 and board[1]["log_loss"] is None
    assert "candidate_failed" in codes(model)


@pytest.mark.parametrize(
    ("search", "named"),
    [
        ({}, "search"),
        ({"C": []}, "search"),
        ({"C": 1}, "search"),
        ({"C": [1, -1]}, "with C -1: C: Input should be greater than 0"),
        ({"lamda": [1]}, 'The nearest names are "lambda"'),
        ({"kernel.gama": [1]}, "gamma"),
        ({"C.x": [1]}, "with C.x 1"),
        ({"seed.x": [1]}, "no fields of its own"),
        ({"C": [1], "lambda": [1]}, "Give one of them"),
        ({"model": ["linear", "forest"], "C": [1]}, "with model forest, C 1: C means nothing"),
        ({"ignore": [[], ["nothing"]]}, "no column"),
        ({"validation.folds": [2, 3]}, "the same rows"),
        ({"max_seconds": [1]}, "the whole job"),
        ({"C": list(range(1, 68)), "seed": [1, 2, 3]}, "201 combinations, and the limit is 200"),
        ({f"f{number}": [1] * 50 for number in range(500)}, "the limit is 200"),
    ],
)
def test_a_search_that_cannot_be_is_refused_at_once(embedded_api, wdbc_spec, search, named):
    assert named in problem(embedded_api.post("/train", json=wdbc_spec | {"search": search}))
