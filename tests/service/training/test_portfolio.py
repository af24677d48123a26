"""The file that says what `auto` tries."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.options import Limits
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.comparing import portfolio
from riskmin.service.training.job import plan_job
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.families.registry import FAMILIES

RANDOM = np.random.default_rng(0)
TREES = ["randomised trees", "boosting", "boosting, deep", "boosting, shallow"]


def planned(values, **spec):
    dataset = MatrixDataset(values, np.arange(values.shape[0]) % 2, False, [])
    spec = Spec.model_validate({"dataset_id": "x", "model": "auto"} | spec)
    return plan_job(spec, lambda _: dataset, Limits())


def specs(comparison):
    return {each.name: each.plan.spec for each in comparison.candidates}


@pytest.mark.parametrize("family", FAMILIES)
def test_whatever_the_traits_each_candidate_is_a_spec_that_its_family_takes(family):
    size = Size(1000, 20, 20_000, 3, 6)
    names = portfolio.traits_of(planned(RANDOM.random((50, 2))).base, size)
    listed = portfolio._portfolio()
    read = str([listed["presets"], listed["candidates"].get(family), listed["encoded"].get(family)])
    read += str(listed["ordinary"].get(family))
    states = [(False, True) if name in f"{read} encoded ordinary tags" else (False,) for name in names]
    for *holds, budget in product(*states, (1.0, 1e6 * PACE)):
        traits = dict(zip(names, holds, strict=True))
        own = portfolio.proposals(family, lambda _: size, traits, budget, is_named=True)
        if traits["tags"] and not FAMILIES[family].takes_tags:
            assert not own
            continue
        assert [each.is_first for each in own] == [True] + [False] * (len(own) - 1)
        assert len({each.name for each in own}) == len(own) and all(each.work > 0 for each in own)


def test_the_candidates_suit_the_data():
    dense = specs(planned(RANDOM.random((300, 5))))
    assert {"linear", "linear, robust scale", "additive", "kernel", "networks", *TREES[:2]} < dense.keys()
    assert (dense["linear"].scale, dense["kernel"].scale) == ("standard", "robust")
    assert (
        dense["boosting, symmetric and deep"].boosting.leaves
        == 8 * dense["boosting, symmetric"].boosting.leaves
    )

    long = specs(planned(RANDOM.random((120_000, 2))))
    assert {"linear", "linear, robust scale", "network", *TREES} <= long.keys()
    assert long["boosting, deep"].boosting.leaves == 8 * long["boosting"].boosting.leaves

    wide = specs(planned(sparse.random_array((300, 2000), density=0.01, format="csr", random_state=0)))
    assert wide.keys() == {"linear", "linear, squared hinge", *TREES}
    assert wide["boosting, deep"].boosting.column_share == 0.25


def test_where_time_is_short_a_family_gets_its_cheaper_candidate():
    values = RANDOM.random((20_000, 20))
    assert specs(planned(values))["linear"].C is None
    hurried = specs(planned(values, max_seconds=5))
    assert hurried["linear"].C == 1 and "boosting, deep" not in hurried
