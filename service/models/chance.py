"""Whether a share differs between two samples by more than chance explains."""

import numpy as np
from scipy import special

HOUR, DAY = 3600, 86_400
_YEAR = 365 * DAY
_YEARLY = 0.05  # the probability of any false alarm in a year, at most


def level(seconds: float) -> float:
    """The probability of a false alarm that a period of this length may have."""
    return _YEARLY * seconds / _YEAR


def worth(units: np.ndarray, cases: np.ndarray | None = None) -> float:
    """How many independent cases the rows are worth, if those of one unit are as good as equal (Kish)."""
    sizes = np.bincount(np.unique(units, return_inverse=True)[1], cases).astype(np.float64)
    return max(float(sizes.sum() ** 2 / (sizes @ sizes)), 1.0)


def of_rise(old: np.ndarray, old_size: float, new: np.ndarray, new_size: float) -> np.ndarray:
    """A bound on Fisher's exact p-value, that the `new` shares lie so far above the `old` by chance.

    The hypergeometric's terms fall ever faster, so its tail is below the geometric series of its first two.
    That is close far out, holds for the rarest bins, and needs no whole counts.
    """
    old, new = np.clip(old, 0, 1), np.clip(new, 0, 1)
    a, b, c, d = new * new_size, (1 - new) * new_size, old * old_size, (1 - old) * old_size
    log_first = _log_ways(a, b) + _log_ways(c, d) - _log_ways(a + c, b + d)
    ratio = np.where(new > old, b * c / ((a + 1) * (d + 1)), 0.0)
    return np.where(new > old, np.minimum(np.exp(log_first) / (1 - ratio), 1.0), 1.0)


def _log_ways(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return special.gammaln(some + others + 1) - special.gammaln(some + 1) - special.gammaln(others + 1)
