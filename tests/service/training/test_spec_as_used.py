"""`Model.spec`, posted again, gives the same job."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.files import table
from tests.support.needs import needs
from tests.support.oracle import random_case

CONVEX = st.fixed_dictionaries(
    {},
    optional={
        "loss": st.sampled_from(["logistic", "hinge", "squared_hinge"]),
        "multiclass": st.sampled_from(["ovr", "ovo"]),
        "intercept": st.booleans(),
        "scale": st.sampled_from(["none", "global", "unit_rows"]),
    },
)
STRENGTHS = [
    {},
    {"C": 2},
    {"max_complexity": 0.5},
    {"penalty": "l1", "lambda": 0.01},
    *({"penalty": "elastic_net", "l1_ratio": ratio, "lambda": 0.01} for ratio in (0, 0.3, 1)),
]
KERNELS = [
    {"loss": "hinge"},
    {"loss": "hinge", "kernel": {"type": "polynomial"}, "C": 1},
    {"kernel": {"landmarks": 9}, "C": 1},
]
OWN = {
    "linear": st.builds(dict.__or__, CONVEX, st.sampled_from(STRENGTHS)),
    "kernel": st.builds(dict.__or__, CONVEX, st.sampled_from(KERNELS)),
    "mlp": st.sampled_from([{}, {"penalty": "l2"}, {"C": 1}]).map(
        lambda own: own | {"mlp": {"hidden": [4]}, "max_epochs": 3}
    ),
    "forest": st.sampled_from([{"forest": {"trees": 9}}, {"forest": {"trees": 9, "max_depth": 2}}]),
}
COMMON = st.fixed_dictionaries(
    {"seed": st.integers(0, 9)},
    optional={
        "class_weight": st.just("balanced"),
        "validation": st.sampled_from([{}, {"folds": 2}, {"fraction": 0.3, "group": "site"}]),
    },
)
SPECS = st.one_of(
    st.builds(dict.__or__, own, COMMON).map(lambda spec, name=name: spec | {"model": name})
    for name, own in OWN.items()
)


@pytest.fixture(scope="module")
def dataset(embedded_api):
    features, labels, _ = random_case(0, rows=90, width=2, classes=3)
    features[5, 0] = 9999
    return embedded_api.upload(table(a=features[:, 0], b=features[:, 1], site=np.arange(90) % 9, y=labels))


@settings(max_examples=24, deadline=None, derandomize=True, database=None)
@given(spec=SPECS)
@example(spec={})
@example(spec={"model": "additive"})
@example(spec={"model": "additive", "additive": {"pairs": [["b", "site"]]}, "C": 2})
@example(spec={"loss": "hinge", "penalty": "elastic_net", "l1_ratio": 0, "lambda": 0.1, "scale": "unit_rows"})
def test_the_spec_gives_the_same_job(embedded_api, dataset, spec):
    needs("time")
    api = embedded_api
    first = api.train({"dataset_id": dataset["id"], "target": "y"} | spec)
    second = api.train(first["spec"])
    assert second["spec"] == first["spec"] and second["lambda"] == pytest.approx(first["lambda"])
    assert second["metrics"]["objective"] == pytest.approx(first["metrics"]["objective"], rel=2e-4)
    assert (second["validation"] or {}).get("rows") == (first["validation"] or {}).get("rows")
