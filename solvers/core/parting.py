"""Judging fairly what was itself learnt from held-out rows, such as a calibration or a blend's weights.

The rows are dealt into a few parts. Each part is judged by what was learnt from the others, or, where rows
have times, from the earlier ones.
"""

from typing import NamedTuple

import numpy as np

from solvers.core.results import HeldOut

_PARTS = 5


class Part(NamedTuple):
    judged: np.ndarray  # rows, like the next
    teaching: np.ndarray


def parts(held: HeldOut, groups: np.ndarray | None = None) -> list[Part]:
    """Classes are dealt evenly, unless there are `groups`, by row, which then stay together."""
    random, count = np.random.default_rng(0), len(held.labels)
    if groups is None:
        numbers = np.empty(count, np.intp)
        numbers[np.lexsort((random.random(count), held.labels))] = np.arange(count) % _PARTS
    else:
        distinct, units = np.unique(groups, return_inverse=True)
        numbers = random.permutation(len(distinct))[units] % _PARTS
    # A row of many cases would have most of them in the other parts.
    is_everywhere = (held.cases >= _PARTS) & (groups is None)
    return [
        Part(np.flatnonzero(numbers == number), np.flatnonzero((numbers != number) | is_everywhere))
        for number in np.unique(numbers)
    ]


def parts_in_time(times: np.ndarray) -> list[Part]:
    """Rows of one moment stay together. The first part has nothing to learn from."""
    numbers = np.searchsorted(np.sort(times), times) * _PARTS // len(times)
    return [
        Part(np.flatnonzero(numbers == number), np.flatnonzero(numbers < number))
        for number in np.unique(numbers)
    ]
