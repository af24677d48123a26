"""Draws on which a guarantee's truth is known exactly, through the product's own split and cutoffs.

A row's probability p is uniform, and its label is 1 with probability p. A group's rows share both, and the
less sure groups are the smaller. So to count rows, and not groups, would break every promise.
"""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.core import guarantees
from riskmin.solvers.core.split import Split

CONFIDENCE, FRACTION = 0.95, 0.25


class Draw(NamedTuple):
    p: np.ndarray
    labels: np.ndarray
    split: Split
    taken: np.ndarray
    left: np.ndarray

    @classmethod
    def of(cls, units, has_groups, random):
        p = random.random(units)
        labels = 1 * (random.random(units) < p)
        sizes = 1 + has_groups * random.poisson(6 * (2 * p - 1) ** 2)
        rows = np.arange(units).repeat(sizes)
        split = Split(rows if has_groups else None)
        taken, left, _ = split.reserved(np.ones(len(rows), np.int64), FRACTION, random)
        return cls(p[rows], labels[rows], split, taken, left)

    def witnesses(self, random, is_eligible=True):
        rows = np.flatnonzero(self.split.independent(self.taken * is_eligible, random))
        return self.p[rows], self.labels[rows], np.ones(len(rows), np.int64)


def judged(p, labels):
    return np.maximum(p, 1 - p), (p > 0.5) != labels


def error_cutoff(draw, witnesses, wanted):
    rest = np.flatnonzero(draw.left)
    cases = draw.split[rest].evened(draw.left[rest])
    rehearsal = guarantees.Rehearsal.of(*judged(draw.p[rest], draw.labels[rest]), cases)
    return guarantees.for_error_rate(*judged(*witnesses[:2]), witnesses[2], rehearsal, wanted, CONFIDENCE)


def recall_cutoff(positives, wanted):
    return guarantees.for_recall(positives[0], positives[2], wanted, CONFIDENCE)


def sets_cutoff(witnesses, wanted):
    p, labels, cases = witnesses
    return guarantees.for_sets(np.where(labels, p, 1 - p), cases, wanted)


def true_error(cutoff):
    """Among the rows that are answered, and their share. None answers no row."""
    return (0.0, 0.0) if cutoff is None else ((1 - max(cutoff, 0.5)) / 2, 2 * (1 - max(cutoff, 0.5)))


def true_recall(cutoff):
    """And the share of rows that are called positive."""
    return 1 - cutoff**2, 1 - cutoff


def true_coverage(cutoff):
    """And the mean size of a set."""
    return 1 - cutoff**2, 2 * (1 - cutoff)
