"""Growing one symmetric tree.

Each column that is tried has its bins put into a few ordered groups, at random, and offers its best cut
between two of those. A category's levels are put in a random order, or in that of the rows which the sample
leaves out. Ordered by the sample itself, many levels would beat any other column by luck.
"""

import math
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import elementary
from riskmin.solvers.compute.jit import compiled, subroutine
from riskmin.solvers.compute.simd import add_four
from riskmin.solvers.families.trees.bins import BINS, MISSING

_SPAN = 16  # positions in a group
_GROUPS = BINS // _SPAN + 2  # with one for the random shift, and one for what is missing
_ROW_SHARE = 0.6  # in the sample that chooses the splits
_PENALTY = 1.0  # is added to each leaf's curvature
_NOISE = 0.3  # on the root of a column's gain, in units of what luck would gain
_GUIDED, _LEVEL_PENALTY = 0.3, 10.0  # the share of orders that are not random, and what shrinks their keys


class Problem(NamedTuple):
    codes: np.ndarray  # columns x rows
    categorical: np.ndarray  # by column, like the next three
    sizes: np.ndarray
    has_missing: np.ndarray
    places: np.ndarray  # by bin too: its position
    labels: np.ndarray
    weights: np.ndarray
    uniform: np.ndarray  # random numbers, like the next. A run of them is quicker than fresh ones
    normal: np.ndarray


class Tree(NamedTuple):
    columns: np.ndarray  # by depth, like the next
    rights: np.ndarray  # by bin too: 1 if it goes right
    values: np.ndarray  # scores x leaves
    gains: np.ndarray  # by depth


@compiled
def next_tree(
    problem: Problem,
    scores: np.ndarray,
    directions: np.ndarray,
    depth: int,
    share: float,
    step: float,
    seed: int,
) -> Tree:
    """It is added to `scores`. Its splits are chosen by the slopes in up to three `directions`."""
    np.random.seed(seed)  # numba's generator, of which each thread has its own
    slopes, curvatures = _derivatives(problem, scores)
    rows, terms, drawn, luck = _sample(problem, slopes, curvatures, directions)
    columns, rights, gains = _splits(problem, rows, terms, drawn, luck, depth, share)
    leaves, values = _leaves(columns, rights, problem.codes), np.zeros((len(scores), 1 << depth))
    for score in range(len(scores)):
        own, totals = values[score], np.full(1 << depth, _PENALTY)
        for row, leaf in enumerate(leaves):
            own[leaf] += step * slopes[score, row]
            totals[leaf] += curvatures[score, row]
        for leaf in range(len(own)):
            own[leaf] /= totals[leaf]
    _add(values, leaves, scores)
    return Tree(columns, rights, values, gains)


@compiled
def add_tree(
    columns: np.ndarray, rights: np.ndarray, values: np.ndarray, codes: np.ndarray, scores: np.ndarray
) -> None:
    _add(values, _leaves(columns, rights, codes), scores)


@subroutine
def _add(values: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    for score in range(len(scores)):
        for row in range(len(leaves)):
            scores[score, row] += values[score, leaves[row]]


@compiled
def _leaves(columns: np.ndarray, rights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    leaves = np.zeros(codes.shape[1], np.uint8)
    for depth, column in enumerate(columns):
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + rights[depth, codes[column, row]]
    return leaves


@compiled
def _derivatives(problem: Problem, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the log likelihood, in each score. With two classes, the first has a score of 0."""
    count, height = scores.shape
    labels, weights, first = problem.labels, problem.weights, int(count == 1)
    slopes, curvatures, totals = (
        np.empty(scores.shape),
        np.empty(scores.shape),
        np.full(height, 1e-300 + first),
    )
    for score in range(count):
        for row in range(height):
            slopes[score, row] = odds = elementary.exp(min(scores[score, row], 600.0))
            totals[row] += odds
    for score in range(count):
        for row in range(height):
            chance = slopes[score, row] / totals[row]
            slopes[score, row] = weights[row] * ((labels[row] == score + first) - chance)
            curvatures[score, row] = weights[row] * chance * (1.0 - chance)
    return slopes, curvatures


@compiled
def _sample(
    problem: Problem, slopes: np.ndarray, curvatures: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """The rows, those drawn first; their three slopes and curvature; how many are drawn; what luck gains.

    A steep row is likelier to be drawn, and counts for less if it is.
    """
    count, height = slopes.shape
    own, lengths = np.zeros((4, height), np.float32), np.empty(height, np.float32)
    for score in range(count):
        for axis in range(len(directions)):
            for row in range(height):
                own[axis, row] += directions[axis, score] * slopes[score, row]
        for row in range(height):
            own[3, row] += curvatures[score, row] * (1.0 / count)
    length = squares = curvature = 1e-30
    for row in range(height):
        lengths[row] = each = np.sqrt(own[0, row] ** 2 + own[1, row] ** 2 + own[2, row] ** 2)
        length, squares, curvature = length + each, squares + each * each, curvature + own[3, row]

    rows, terms, drawn = np.empty(height, np.uint32), np.empty((height, 4), np.float32), 0
    uniform = problem.uniform[np.random.randint(len(problem.uniform) - height) :]
    for row in range(height):
        chance = min(_ROW_SHARE / 2 * (1.0 + lengths[row] * (height / length)), 1.0)
        is_drawn = int(uniform[row] < chance)
        at = np.uint64(drawn + (1 - is_drawn) * (height - 1 - row))
        factor = np.float32(1.0) / np.float32(1.0 + is_drawn * (chance - 1.0))
        rows[at], drawn = row, drawn + is_drawn
        for axis in range(4):
            terms[at, axis] = own[axis, row] * factor
    return rows, terms, drawn, squares / curvature / len(directions)


@compiled
def _splits(
    problem: Problem, rows: np.ndarray, terms: np.ndarray, drawn: int, luck: float, depth: int, share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    codes, width = problem.codes, len(problem.codes)
    columns, rights, gains = np.zeros(depth, np.int32), np.zeros((depth, BINS), np.uint8), np.zeros(depth)
    sums, nodes = np.empty(_GROUPS * 2 << depth, np.float32), np.zeros(drawn, np.uint32)  # four to a node
    groups, keys = np.empty(BINS, np.uint32), np.empty(BINS, np.float32)
    guide_of, guides = np.full(width, -1), [np.zeros((BINS, 4), np.float32)]
    for level in range(depth):
        best, stride, sure = -np.inf, 4 << level, np.random.randint(width)
        for turn in range(2 * width):  # a category of several levels has two
            column = turn % width
            has_levels, own = problem.categorical[column], codes[column]
            if turn >= width and not (has_levels and problem.sizes[column] > 3):
                continue
            if np.random.random() >= share and turn != sure:
                continue
            is_guided = has_levels and np.random.random() < _GUIDED
            if is_guided and guide_of[column] < 0:
                guide_of[column], guide = len(guides), np.zeros((BINS, 4), np.float32)
                guides.append(guide)
                for at in range(drawn, len(rows)):
                    add_four(guide, 4 * np.int64(own[rows[at]]), terms, 4 * at)
            if has_levels:
                _group_levels(problem, column, is_guided, guides[guide_of[column]], keys, groups)
            else:
                _group_numbers(problem, column, groups)

            for at in range(_GROUPS * stride):
                sums[at] = 0.0
            for code in range(BINS):
                groups[code] *= stride
            for at in range(drawn):
                add_four(sums, np.int64(groups[own[rows[at]]] + nodes[at]), terms, 4 * at)
            cut, purity, gain = _best_cut(sums, stride)
            merit = math.sqrt(max(purity, 0.0) / luck) + _NOISE * np.random.standard_normal()
            if cut >= 0 and merit > best:
                best, columns[level], gains[level] = merit, column, max(gain, 0.0)
                for code in range(BINS):
                    rights[level, code] = groups[code] > cut * stride
        own, goes_right = codes[columns[level]], rights[level]
        for at in range(drawn):
            nodes[at] = 2 * nodes[at] + 4 * goes_right[own[rows[at]]]
    return columns, rights, gains


@subroutine
def _group_numbers(problem: Problem, column: int, groups: np.ndarray) -> None:
    """What is missing comes first or last."""
    positions, has_missing = problem.places[column], problem.has_missing[column]
    comes_first = has_missing and np.random.random() < 0.5
    shift = np.uint32(np.random.randint(_SPAN) + _SPAN * comes_first)
    for code in range(BINS):
        groups[code] = np.uint32(positions[code] + shift) // np.uint32(_SPAN)
    if has_missing:
        groups[MISSING] = 0 if comes_first else _GROUPS - 1


@subroutine
def _group_levels(
    problem: Problem, column: int, is_guided: bool, guide: np.ndarray, keys: np.ndarray, groups: np.ndarray
) -> None:
    normal, size = problem.normal[np.random.randint(len(problem.normal) - BINS) :], problem.sizes[column]
    low = high = np.float32(0.0)
    for code in range(BINS):
        keys[code] = 0.0
    for index in range(size + 1):
        code = index if index < size else MISSING
        key = normal[index]
        if is_guided:
            key = normal[0] * guide[code, 0] + normal[1] * guide[code, 1] + normal[2] * guide[code, 2]
            key /= guide[code, 3] + np.float32(_LEVEL_PENALTY)
        keys[code], low, high = key, min(low, key), max(high, key)
    shift, scale = np.float32(np.random.random()), np.float32((BINS // _SPAN) / (high - low + 1e-20))
    for code in range(BINS):
        groups[code] = min(np.uint32((keys[code] - low) * scale + shift), np.uint32(_GROUPS - 1))


@subroutine
def _best_cut(sums: np.ndarray, stride: int) -> tuple[int, float, float]:
    """The last group that goes left, or -1; the purity of that cut, and what it adds to that of none."""
    filled = 0  # a bit for each group that has rows
    for group in range(_GROUPS):
        own, total = sums[group * stride : (group + 1) * stride], np.float32(0.0)
        for at in range(stride):
            total += abs(own[at])
        filled |= int(total > 0) << group
        if group:
            before = sums[(group - 1) * stride : group * stride]
            for at in range(stride):
                own[at] += before[at]
    whole, best, cut = sums[(_GROUPS - 1) * stride :], -1.0, -1
    for group in range(_GROUPS):
        if filled >> group & 1 and filled >> group > 1:
            purity = _purity(sums[group * stride :], whole, stride)
            if purity > best:
                best, cut = purity, group
    return cut, best, best - _purity(whole, whole, stride)


@subroutine
def _purity(left: np.ndarray, whole: np.ndarray, stride: int) -> float:
    """Twice what a Newton step in each leaf would gain."""
    total, penalty = np.float32(0.0), np.float32(_PENALTY)
    for node in range(stride // 4):
        at = 4 * node
        a, b, c, curvature = left[at], left[at + 1], left[at + 2], left[at + 3]
        total += (a * a + b * b + c * c) / (curvature + penalty)
        a, b, c, curvature = whole[at] - a, whole[at + 1] - b, whole[at + 2] - c, whole[at + 3] - curvature
        total += (a * a + b * b + c * c) / (curvature + penalty)
    return float(total)
