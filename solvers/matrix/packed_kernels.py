"""Loops over genotypes at two bits an entry. Every product and sum is in float64.

A word is eight bytes, and so the codes of 32 people. Four variants are worked on together, so that each
person's number is loaded once for all four. The people after the last whole word are done one by one.
"""

import numpy as np

from riskmin.solvers.compute.jit import inlined, row_loop
from riskmin.solvers.compute.simd import LANES, decode, load, multiply_add, prefetch, store, sum_lanes, zeros

_WORD = 32  # people


@inlined
def _code(packed: np.ndarray, variant: int, person: int) -> int:
    return (packed[variant, person >> 2] >> 2 * (person & 3)) & 3


@inlined
def _four(first: int, count: int) -> tuple[int, int, int, int]:
    """Past the end, the last one is repeated."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@row_loop
def rmatvec(packed: np.ndarray, meanings: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    """For each variant, the sum over people of its entry times their factor."""
    stride, words = packed.shape[1], len(factors) // _WORD
    for first in range(0, len(packed), 4):
        a, b, c, d = _four(first, len(packed))
        of_a = of_b = of_c = of_d = zeros(factors)
        for word in range(words):
            prefetch(packed, (first + 4) * stride + _WORD * word)  # the next four variants
            for quarter in range(4):
                own, at = load(factors, _WORD * word + LANES * quarter), 8 * word
                of_a = multiply_add(decode(packed, a * stride + at, quarter, meanings, a), own, of_a)
                of_b = multiply_add(decode(packed, b * stride + at, quarter, meanings, b), own, of_b)
                of_c = multiply_add(decode(packed, c * stride + at, quarter, meanings, c), own, of_c)
                of_d = multiply_add(decode(packed, d * stride + at, quarter, meanings, d), own, of_d)
        sums[a], sums[b] = sum_lanes(of_a), sum_lanes(of_b)
        sums[c], sums[d] = sum_lanes(of_c), sum_lanes(of_d)
        for variant in range(a, d + 1):
            for person in range(_WORD * words, len(factors)):
                sums[variant] += meanings[variant, _code(packed, variant, person)] * factors[person]


@row_loop
def add_variants(packed: np.ndarray, variants: np.ndarray, terms: np.ndarray, totals: np.ndarray) -> None:
    """Each person's total gains terms[k, their code for variants[k]], for every k."""
    stride, words = packed.shape[1], len(totals) // _WORD
    in_fours = len(variants) // 4 * 4
    for k in range(0, in_fours, 4):
        a, b, c, d = variants[k], variants[k + 1], variants[k + 2], variants[k + 3]
        for word in range(words):
            for quarter in range(4):
                place, at = _WORD * word + LANES * quarter, 8 * word
                total = load(totals, place)
                for line, variant in ((k, a), (k + 1, b), (k + 2, c), (k + 3, d)):
                    total = multiply_add(
                        1.0, decode(packed, variant * stride + at, quarter, terms, line), total
                    )
                store(totals, place, total)
    for k in range(len(variants)):
        for person in range(_WORD * words if k < in_fours else 0, len(totals)):
            totals[person] += terms[k, _code(packed, variants[k], person)]


@row_loop
def unpack(packed: np.ndarray, meanings: np.ndarray, people: np.ndarray, values: np.ndarray) -> None:
    for variant in range(len(packed)):
        for place in range(len(people)):
            values[variant, place] = meanings[variant, _code(packed, variant, people[place])]
