"""exp and log in plain arithmetic, right to three units in the last place.

A loop that calls the C library's goes one number at a time. A loop that calls these is vectorised.
"""

import math

import numpy as np

from riskmin.solvers.compute.jit import in_order

_LOG_2 = math.log(2.0)
# log 2 in two parts. The first ends in zeros, so that its multiples are exact.
_LOG_2_HIGH, _LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_LEAST_EXPONENT = -708.0
_EXP_SERIES = np.array([1.0 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = np.array([2.0 / power for power in range(21, 1, -2)])
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_WHOLE = 2.0**52  # added to a small whole number, it leaves that number in the lowest bits
_BITS_OF_WHOLE = int(np.float64(_WHOLE).view(np.int64))


@in_order
def exp(x: float) -> float:
    """For x up to 709. A result that would be subnormal is 0."""
    twos = np.floor(x * (1.0 / _LOG_2) + 0.5)
    rest = x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    square, odd, even = rest * rest, 0.0, 0.0
    for term in range(0, 14, 2):  # two chains, which the processor overlaps
        odd, even = odd * square + _EXP_SERIES[term], even * square + _EXP_SERIES[term + 1]
    power = np.int64(np.float64(twos + (_WHOLE + 1023.0)).view(np.int64) << 52).view(np.float64)
    result = (even + rest * odd) * power
    return 0.0 if x < _LEAST_EXPONENT else result


@in_order
def log(x: float) -> float:
    """For a finite x above 0. A subnormal one counts as about 1e-308."""
    bits = np.float64(x).view(np.int64)
    biased = np.int64(np.uint64(bits - _BITS_OF_ROOT_HALF + (1023 << 52)) >> np.uint64(52))
    twos = np.int64(biased | _BITS_OF_WHOLE).view(np.float64) - (_WHOLE + 1023.0)
    near_one = np.int64(bits - ((biased - 1023) << 52)).view(np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)  # log(near_one) is twice its atanh
    square, series = ratio * ratio, 0.0
    for term in range(10):
        series = series * square + _ATANH_SERIES[term]
    return twos * _LOG_2 + (2.0 * ratio + ratio * square * series) + 0.0 * x  # the last term passes NaN on


@in_order
def log1p(x: float) -> float:
    """log(1 + x), corrected for the rounding of that sum."""
    total = 1.0 + x
    return log(total) + (x - (total - 1.0)) / total
