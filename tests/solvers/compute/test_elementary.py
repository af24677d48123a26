"""exp and log against the C library's."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskmin.solvers.compute.elementary import exp, log, log1p


@pytest.mark.parametrize(
    ("ours", "theirs", "low", "high"),
    [(exp, math.exp, -708.0, 709.0), (log, math.log, 1e-307, 1e308), (log1p, math.log1p, -1 + 1e-16, 1e300)],
)
@given(data=st.data())
def test_they_are_right_to_three_units_in_the_last_place(ours, theirs, low, high, data):
    x = data.draw(st.floats(low, high) | st.floats(max(low, -1.0), 2.0))
    assert abs(ours(x) - theirs(x)) <= 3 * math.ulp(theirs(x))


def test_nan_is_passed_on_and_what_underflows_is_zero():
    assert all(math.isnan(each(math.nan)) for each in (exp, log, log1p))
    assert exp(-math.inf) == exp(-1e300) == exp(-750.0) == 0.0 and exp(0.0) == 1.0
