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
