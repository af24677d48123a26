"""/capabilities, against what POST /train really does."""

from itertools import product

import pytest

from riskmin.solvers.families.model_types import MODEL_TYPES
from tests.support.api import problem
from tests.support.files import npz
from tests.support.needs import needs
from tests.support.oracle import random_case

NAMES = {
    "model": "linear kernel mlp forest boosting",
    "loss": "logistic hinge squared_hinge sigmoid perceptron zero_one",
    "penalty": "l2 l1 elastic_net exp_square l_half l0 none",
    "solver": "newton lbfgs gradient nesterov interior_point lp iht dual_cd augmented_lagrangian "
    "sgd asgd accelerated_asgd adam sag saga svrg perceptron pocket smo xgboost",
}
CERTIFIED = {
    ("linear", "logistic", "l2", "newton"): True,
    ("linear", "hinge", "l1", "lp"): True,
    ("linear", "squared_hinge", "elastic_net", "saga"): True,
    ("linear", "logistic", "none", "newton"): False,
    ("linear", "logistic", "l0", "iht"): False,
    ("linear", "sigmoid", "l2", "lbfgs"): False,
    ("linear", "zero_one", "none", "pocket"): False,
    ("kernel", "hinge", "l2", "smo"): True,
    ("mlp", "logistic", "l2", "adam"): False,
    ("cnn", "logistic", "none", "sgd"): False,
    ("forest", None, None, "auto"): False,
    ("boosting", "logistic", None, "xgboost"): False,
    ("boosting", "logistic", None, "symmetric"): False,
    ("auto", None, None, "auto"): False,
}


@pytest.fixture(scope="module")
def listed(embedded_api):
    """Whether each listed (model, loss, penalty, solver) is certified."""
    combinations = embedded_api.read("/capabilities")["combinations"]
    assert all(each.keys() == {*NAMES, "certified"} for each in combinations)
    listed = {tuple(each[field] for field in NAMES): each["certified"] for each in combinations}
    assert len(listed) == len(combinations)
    return listed


@pytest.fixture(scope="module")
def spec_of(embedded_api):
    case = random_case(0, rows=20, width=3)
    dataset = embedded_api.upload(npz(X=case.features, y=case.labels))

    def spec_of(combination):
        spec = dict(zip(NAMES, combination, strict=True), dataset_id=dataset["id"])
        if spec["loss"] in ("perceptron", "zero_one") and spec["penalty"] == "l0":
            spec["max_complexity"] = 2  # these losses have no scale, and so no lambda
        if spec["model"] == "cnn":
            spec["image"] = {"shape": [1, 3]}
        return spec

    return spec_of


def test_the_documented_names_and_limits_are_listed(embedded_api, listed):
    assert listed.items() >= CERTIFIED.items()
    for names, offered in zip(NAMES.values(), zip(*listed, strict=True), strict=True):
        assert set(names.split()) <= set(offered)
    assert embedded_api.read("/capabilities")["limits"]["max_upload_bytes"] == 2**31


@pytest.mark.parametrize("family", MODEL_TYPES)
def test_what_is_listed_trains_and_has_a_gap_exactly_if_certified(embedded_api, listed, spec_of, family):
    needs("time")
    if family == "cnn":
        needs("torch")

    def submit(combination):
        spec = spec_of(combination)
        if spec["penalty"] not in (None, "none") and "max_complexity" not in spec:
            spec["lambda"] = 0.1
        return embedded_api.submit(spec | ({"max_epochs": 2} if spec["loss"] else {}))

    jobs = {combination: submit(combination) for combination in listed if combination[0] == family}
    assert jobs
    for combination, job in jobs.items():
        model = embedded_api.model_of(job)
        assert (model["metrics"]["duality_gap"] is not None) == listed[combination], combination


def test_what_differs_from_a_listed_combination_in_one_field_is_listed_or_refused(
    embedded_api, listed, spec_of
):
    needs("time")
    neighbours = {
        (*combination[:place], name, *combination[place + 1 :])
        for combination, (place, names) in product(listed, enumerate(NAMES.values()))
        for name in names.split()
        if place > 0 or not {None, "auto"} & {*combination}  # another model would fill in what is left open
    }
    for combination in neighbours - listed.keys():
        reply = embedded_api.post("/train", json=spec_of(combination))
        assert reply.status_code == 422, combination
        assert problem(reply) and reply.json()["type"] == "urn:riskmin:unsupported", combination
