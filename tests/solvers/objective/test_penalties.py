import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.solvers.objective.penalties import L0, ElasticNet, LHalf


@pytest.mark.parametrize("penalty", [ElasticNet(0.7, 1.0), LHalf(0.7), L0(0.7)], ids=repr)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.floats(-3, 3), st.floats(0.01, 4))
def test_no_weight_beats_the_proximal_map(penalty, value, step):
    def cost(weight):
        return penalty.value(np.array([[weight]])) + (weight - value) ** 2 / (2 * step)

    found = penalty.prox(np.array([[value]]), np.array([[step]])).item()
    assert cost(found) <= min(map(cost, np.arange(-300, 301) / 100)) + 1e-12


@pytest.mark.parametrize("size", [1e-3, 1e4, 1e9, 1e23])
def test_the_l1_norm_keeps_its_digits_at_any_size(size):
    coef = size * np.random.default_rng(0).normal(size=(37, 1))
    assert ElasticNet(1.0, 1.0).complexity(coef) == pytest.approx(np.abs(coef).sum(), rel=1e-14)
