"""The best split of a node's rows in one column, by Gini's impurity, from a histogram of bins by class.

An extremely randomised tree (Geurts et al., 2006) draws one split at random instead.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from riskmin.solvers.compute.jit import subroutine
from riskmin.solvers.families.trees.bins import BINS, MISSING

_MANY_ENTRIES = 100  # with more, the filled bins are found sooner by looking at them all


class Node(NamedTuple):
    """Its classes are numbered afresh, since a deep node has few."""

    labels: np.ndarray  # by row, like the next
    weights: np.ndarray
    totals: np.ndarray  # by class


class Scratch(NamedTuple):
    """The first two and the last are all zeros between calls."""

    histogram: np.ndarray  # bins x the node's classes, flat
    counts: np.ndarray  # of rows, by bin
    order: np.ndarray  # the bins that have rows
    keys: np.ndarray
    left: np.ndarray  # by class
    filled: np.ndarray  # a bit for each bin that has rows


def scratch(classes: int) -> Scratch:
    return Scratch(
        np.zeros(BINS * classes),
        np.zeros(BINS, np.uint32),
        np.empty(BINS, np.uint8),
        np.empty(BINS),
        np.empty(classes),
        np.zeros(BINS // 64, np.uint64),
    )


@subroutine
def improve(
    node: Node,
    entries: np.ndarray,
    categorical: bool,
    min_leaf: int,
    at_random: bool,
    best: float,
    work: Scratch,
    left_bins: np.ndarray,
) -> float:
    """If a split beats `best`, write it to `left_bins`. Returns the purity, sum of class totals^2 / total.

    An entry is a row's place in the node times 256, plus its bin. Rows in bin 0, often most, have none.
    """
    histogram, counts, order, _, _, _ = work
    if not len(entries):
        return best
    classes, size = len(node.totals), _tally(node, entries, work)
    has_missing = order[size - 1] == MISSING
    drawn, middle = 0, 0
    if at_random:
        drawn, middle = _draw_cut(order, size, categorical)
    elif categorical:
        _sort_levels(node, work, size)
    # A missing number is tried as the largest, and then as the smallest.
    for turn in range(2 if has_missing and not categorical else 1):
        if turn:
            for index in range(size - 1, 0, -1):
                order[index] = order[index - 1]
            order[0] = MISSING
        purity, cut, left_is_heavier = _best_cut(node, work, size, min_leaf, drawn + turn if at_random else 0)
        if purity > best:
            best = purity
            middle = middle if at_random else _midway(order, cut)
            _write(work, size, cut, middle, categorical, left_is_heavier, left_bins)

    for index in range(size):
        counts[order[index]] = 0
    if len(entries) < 16 * classes:
        for index in range(len(entries)):
            row, code = entries[index] >> np.uint64(8), entries[index] & np.uint64(255)
            histogram[code * np.uint64(classes) + np.uint64(node.labels[row])] = 0.0
    for index in range(classes * (1 if len(entries) < 16 * classes else BINS)):
        histogram[index] = 0.0
    return best


@subroutine
def _tally(node: Node, entries: np.ndarray, work: Scratch) -> int:
    """Fill the histogram and `order`, and return how many bins have rows."""
    histogram, counts, order, _, _, _ = work
    classes, filled = np.uint64(len(node.totals)), work.filled
    for index in range(len(entries)):
        row, code = entries[index] >> np.uint64(8), entries[index] & np.uint64(255)
        label, weight = np.uint64(node.labels[row]), node.weights[row]
        histogram[code * classes + label] += weight
        histogram[label] += weight  # bin 0 will get the rest
        counts[code] += 1
    counts[0], order[0] = len(node.labels) - len(entries), 0
    size = int(counts[0] > 0)
    if len(entries) > _MANY_ENTRIES:
        for each in range(1, BINS):
            order[np.uint64(size)] = each
            size += counts[each] > 0
    else:
        for index in range(len(entries)):
            code = entries[index] & np.uint64(255)
            filled[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
    for word in range(len(filled)):
        bits, filled[word] = filled[word], 0
        while bits:
            order[size] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            size += 1
    for code in range(classes):
        histogram[code] = max(node.totals[code] - histogram[code], 0.0)
    return size


@subroutine
def _sort_levels(node: Node, work: Scratch, size: int) -> None:
    """By their share of the node's largest class. With two classes, the best split is a cut in that order."""
    histogram, _, order, keys, _, _ = work
    classes, largest = len(node.totals), 0
    for label in range(classes):
        largest = label if node.totals[label] > node.totals[largest] else largest
    for index in range(size):
        code, total = order[index], 0.0
        for label in range(classes):
            total += histogram[code * classes + label]
        key, place = histogram[code * classes + largest] / total, index
        while place and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, code


@subroutine
def _draw_cut(order: np.ndarray, size: int, categorical: bool) -> tuple[int, int]:
    """How many of `order` go left and, for a number, the last bin that does. Levels are shuffled first."""
    if categorical:
        for index in range(1, size):
            other = int(np.random.random() * (index + 1))
            order[index], order[other] = order[other], order[index]
        return 1 + int(np.random.random() * (size - 1)), 0
    known = size - (order[size - 1] == MISSING)
    if known < 2:
        return 1, MISSING - 1
    lowest = np.int64(order[0])
    middle, cut = lowest + int(np.random.random() * (order[known - 1] - lowest)), 1
    while order[cut] <= middle:
        cut += 1
    return cut, int(middle)


@subroutine
def _best_cut(node: Node, work: Scratch, size: int, min_leaf: int, only: int) -> tuple[float, int, bool]:
    """The purity, how many of `order` go left, and whether that is the heavier side.

    If `only` is not 0, no other cut is tried.
    """
    histogram, counts, order, _, left, _ = work
    classes, total = np.uint64(len(node.totals)), 0.0
    for label in range(classes):
        left[label] = 0.0
        total += node.totals[label]
    best, cut, heavier, rows = 0.0, 0, False, 0
    first, stop = (min(only, size) - 1, min(only, size - 1)) if only else (0, size - 1)
    for index in range(first):
        rows += counts[order[index]]
        for label in range(classes):
            left[label] += histogram[np.uint64(order[index]) * classes + label]
    for index in range(first, stop):
        start, weight, left_squares, right_squares = np.uint64(order[index]) * classes, 0.0, 0.0, 0.0
        for label in range(classes):
            left[label] += histogram[start + label]
            weight += left[label]
            left_squares += left[label] ** 2
            right_squares += (node.totals[label] - left[label]) ** 2
        rows += counts[order[index]]
        if min_leaf <= rows <= len(node.labels) - min_leaf and 0.0 < weight < (1.0 - 1e-12) * total:
            purity = (left_squares * (total - weight) + right_squares * weight) / (weight * (total - weight))
            if purity > best:
                best, cut, heavier = purity, index + 1, 2.0 * weight >= total
    return best, cut, heavier


@subroutine
def _midway(order: np.ndarray, cut: int) -> int:
    """The last bin that goes left, if numbers part midway between the two sides."""
    if order[cut - 1] == MISSING:
        return -1
    return MISSING - 1 if order[cut] == MISSING else (np.int64(order[cut - 1]) + order[cut]) // 2


@subroutine
def _write(
    work: Scratch,
    size: int,
    cut: int,
    middle: int,
    categorical: bool,
    unseen_left: bool,
    left_bins: np.ndarray,
) -> None:
    """A level or a missing value that the node lacks goes to the heavier side."""
    order, everything = work.order, 0xFF * unseen_left
    for byte in range(len(left_bins)):
        left_bins[byte] = everything if categorical else (1 << min(max(middle + 1 - 8 * byte, 0), 8)) - 1
    left_bins[MISSING >> 3] |= everything & 0x80
    for index in range(size):
        byte, bit = order[index] >> 3, 1 << (order[index] & 7)
        left_bins[byte] = left_bins[byte] | bit if index < cut else left_bins[byte] & ~bit
