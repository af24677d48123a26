"""Growing one tree on a sample of the rows (Breiman, 2001), depth first and a few nodes a call."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import row_loop, subroutine
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.trees import splitting
from riskmin.solvers.families.trees.bins import BINS
from riskmin.solvers.families.trees.codes import Codes, Gathering
from riskmin.solvers.families.trees.splitting import Node, Scratch
from riskmin.solvers.families.trees.trees import Trees

_BINS_A_CALL = 5_000_000
_GATHERED = 2**21  # bins, in one pass over a node's rows


class Data(NamedTuple):
    codes: Codes
    categorical: np.ndarray
    labels: np.ndarray
    classes: int


class TreeLimits(NamedTuple):
    max_depth: int
    min_leaf: int
    max_features: int
    at_random: bool  # each column offers one random split, and not its best


class Grown(NamedTuple):
    tree: Trees
    gains: np.ndarray  # by column: the impurity that its splits removed
    complete: bool


class _GrowingTree(NamedTuple):
    rows: np.ndarray  # each node has a range of them
    weights: np.ndarray  # by row of the data
    waiting: np.ndarray  # a stack of nodes: start, stop, depth, and the place of its link
    counts: np.ndarray  # of waiting nodes, splits, leaves and leaves' entries
    shuffled: np.ndarray  # the columns
    gathering: Gathering
    gains: np.ndarray
    links: np.ndarray  # the root's, and then two for each split
    node: Node  # large enough for any
    room: tuple[
        np.ndarray, np.ndarray, np.ndarray
    ]  # rows; each class's number in the node, or -1; its classes


def grow(data: Data, weights: np.ndarray, limits: TreeLimits, random: np.random.Generator, run: Run) -> Grown:
    """Rows of weight 0 take no part. If time runs out, the nodes that are left become leaves."""
    rows, width = np.flatnonzero(weights).astype(np.int32), len(data.categorical)
    size, links = len(rows), np.empty(2 * len(rows) + 1, np.int64)
    state = _GrowingTree(
        rows,
        weights,
        np.empty((size + 1, 4), np.int64),
        np.array([1, 0, 0, 0]),
        np.arange(width),
        Gathering(
            np.empty(max(_GATHERED, size), np.uint64),
            np.empty(width, np.uint64),
            np.zeros(len(weights), np.int32),
            np.full(width, -1, np.int32),
        ),
        np.zeros(width),
        links,
        Node(np.empty(size, np.int32), np.empty(size), np.empty(data.classes)),
        (np.empty(size, np.int32), np.full(data.classes, -1, np.int32), np.empty(data.classes, np.int32)),
    )
    state.waiting[0] = 0, size, 0, 0
    tree = Trees(
        roots=links[:1],
        columns=np.empty(size, np.int32),
        left_bins=np.empty((size, BINS // 8), np.uint8),
        children=links[1:].reshape(-1, 2),
        leaf_starts=np.zeros(size + 1, np.int64),
        leaf_classes=np.empty(size, np.int32),
        leaf_values=np.empty(size),
    )
    work, complete = splitting.scratch(data.classes), True
    while state.counts[0]:
        complete = complete and run.in_time()
        _grow_some(
            data,
            limits if complete else limits._replace(max_depth=0),
            state,
            tree,
            work,
            int(random.integers(2**32)),
        )
    _, splits, leaves, entries = state.counts
    ends = 1, splits, splits, splits, leaves + 1, entries, entries
    return Grown(
        Trees(*(part[:end].copy() for part, end in zip(tree, ends, strict=True))), state.gains, complete
    )


@row_loop
def _grow_some(
    data: Data, limits: TreeLimits, state: _GrowingTree, tree: Trees, work: Scratch, seed: int
) -> None:
    np.random.seed(seed)  # numba's generator, of which each thread has its own
    rows, counts, waiting = state.rows, state.counts, state.waiting
    (labels, weights, totals), (spare, numbers, present), spent = state.node, state.room, 0
    while counts[0] and spent < _BINS_A_CALL:
        counts[0] -= 1
        top = waiting[counts[0]]
        start, stop, depth, place = top[0], top[1], top[2], top[3]
        own, classes = rows[start:stop], 0
        for index, row in enumerate(own):
            label = data.labels[row]
            if numbers[label] < 0:
                numbers[label], present[classes], totals[classes] = classes, label, 0.0
                classes += 1
            labels[index], weights[index] = numbers[label], state.weights[row]
            totals[numbers[label]] += state.weights[row]
        for label in present[:classes]:
            numbers[label] = -1
        node, split, column = Node(labels[: len(own)], weights[: len(own)], totals[:classes]), counts[1], -1
        if classes > 1 and depth < limits.max_depth and len(own) // 2 >= limits.min_leaf:
            column = _choose(data, limits, state, own, node, work, tree.left_bins[split])
            spent += len(own) * limits.max_features

        if column < 0:
            state.links[place], total = -1 - counts[2], 0.0
            for label in range(classes):
                total += totals[label]
            for label in range(classes):
                tree.leaf_classes[counts[3]] = present[label]
                tree.leaf_values[counts[3]] = totals[label] / total
                counts[3] += 1
            counts[2] += 1
            tree.leaf_starts[counts[2]] = counts[3]
            continue
        state.links[place], tree.columns[split] = split, column
        middle = start + _partition(data.codes, column, tree.left_bins[split], own, spare)
        top[0], top[2], top[3] = middle, depth + 1, 2 * split + 2
        top = waiting[counts[0] + 1]
        top[0], top[1], top[2], top[3] = start, middle, depth + 1, 2 * split + 1
        counts[0] += 2
        counts[1] += 1


@subroutine
def _choose(
    data: Data,
    limits: TreeLimits,
    state: _GrowingTree,
    rows: np.ndarray,
    node: Node,
    work: Scratch,
    left_bins: np.ndarray,
) -> int:
    """The best of `max_features` random columns, or of more if none of those can split. Else -1.

    Under a `min_leaf`, hardly any sparse column can. So it is enough that as many had entries in the node.
    """
    shuffled, size = state.shuffled, len(rows)
    gathered, ends, _, _ = state.gathering
    width, tried, hopes, best, chosen = len(shuffled), 0, limits.max_features, 0.0, -1
    while tried < width and (tried < limits.max_features or (chosen < 0 and hopes > 0)):
        wanted = limits.max_features - tried % limits.max_features
        group = shuffled[tried : tried + min(len(gathered) // size, wanted)]
        for index in range(tried, tried + len(group)):
            other = index + int(np.random.random() * (width - index))
            shuffled[index], shuffled[other] = shuffled[other], shuffled[index]
        tried += len(group)
        for position in range(len(group)):
            ends[position] = position * size
        data.codes.gather(rows, group, state.gathering)
        for position, column in enumerate(group):
            own = gathered[position * size : np.int64(ends[position])]
            if not len(own):
                continue
            hopes -= limits.min_leaf > 1 and len(own) < size
            purity = splitting.improve(
                node, own, data.categorical[column], limits.min_leaf, limits.at_random, best, work, left_bins
            )
            if purity > best:
                best, chosen = purity, column
    if chosen >= 0:
        total = squares = 0.0
        for weight in node.totals:
            total, squares = total + weight, squares + weight * weight
        state.gains[chosen] += max(best - squares / total, 0.0)
    return chosen


@subroutine
def _partition(codes: Codes, column: int, left_bins: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> int:
    """Put the rows that go left first, keeping their order, and return how many they are."""
    lefts = rights = 0
    for index in range(len(rows)):
        row = rows[index]
        code = codes.along_column(row, column)
        goes_left = left_bins[code >> 3] >> (code & 7) & 1
        rows[lefts], spare[rights] = row, row
        lefts, rights = lefts + goes_left, rights + 1 - goes_left
    for index in range(rights):
        rows[lefts + index] = spare[index]
    return lefts
