"""Whether tables that came from elsewhere are safe to look rows up in."""

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.families.additive.terms import Terms

_LARGEST = 1e300  # of a knot or a value, so that no difference overflows


def check_tables(terms: Terms, values: np.ndarray, width: int, scores: int) -> None:
    checks.indices("features", terms.features, (None,), width)
    axes = len(terms.features)
    checks.require(axes and not axes % 2, "a term lacks an axis")
    checks.typed("categorical", terms.categorical, (axes,), np.bool_)
    checks.numbers("knots", terms.knots, (None,), -_LARGEST, _LARGEST)
    checks.numbers("values", values, (None, scores), -_LARGEST, _LARGEST)
    checks.offsets("starts", terms.starts, axes, len(terms.knots))
    lengths = np.diff(terms.starts)
    is_first = np.diff(np.arange(axes).repeat(lengths)) > 0
    checks.require(lengths[::2].all(), "a term has no knots")
    checks.require((is_first | (terms.knots[1:] > terms.knots[:-1])).all(), "knots are out of order")
    # In floating point, which cannot wrap around.
    places = (lengths[::2] + 1.0) @ (lengths[1::2] + 1.0)
    checks.require(places == len(values), "values do not fill the tables")
