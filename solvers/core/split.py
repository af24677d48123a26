"""Which rows belong together, and in what order they come. Every division of a job's rows is made here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riskmin.solvers.core import cases as of_cases
from riskmin.solvers.core import dealing, tagging
from riskmin.solvers.core.dealing import NEVER
from riskmin.solvers.matrix.arrays import Arrays

_MOST_DEALT = 1_000_000  # pieces of rows that count several cases
_ASIDE, _LEAST_ASIDE = 0.1, 20  # a share of the rows, and a number
_INNER_FOLDS = 5
_MOST_DRAWN = 10**9  # cases, of which numpy can draw an exact number
# Rows in time are counted and drawn as so many spans. An interval needs spans that outlast a streak.
_COUNTED_SPANS, _DRAWN_SPANS = 8, 40


class Held(NamedTuple):
    """One fold's rows."""

    rows: np.ndarray
    cases: np.ndarray  # how many of each row's cases it holds
    barred: np.ndarray | None = None  # by row: others that its model must not see, being later or related

    def seen(self, count: int) -> np.ndarray:
        """Which of so many rows its model may see, if each is one case."""
        is_seen = np.ones(count, bool) if self.barred is None else ~self.barred
        is_seen[self.rows] = False
        return is_seen


class Folds(NamedTuple):
    held: list[Held]  # of the folds that have any rows
    rare: np.ndarray  # the classes that are too rare, or begin too late, to be judged in every fold


class Reserve(NamedTuple):
    """Cases by row. Some may be neither taken nor left, being related to rows on the other side."""

    taken: np.ndarray
    left: np.ndarray
    cases: np.ndarray  # all of them


class InnerFold(NamedTuple):
    """For judging what was itself learnt from held-out rows, such as a calibration or a blend's weights."""

    judged: np.ndarray  # rows, like the next
    teaching: np.ndarray


class Evidence(NamedTuple):
    """What some rows are worth as a sample."""

    size: float  # so many independent cases would give their mean the same variance
    freedom: float  # the degrees of freedom with which that variance is known


@dataclass(frozen=True, eq=False)
class Split:
    """Arrays are by row. With none, every case is independent of the others, and splitting is a shuffle."""

    units: np.ndarray | None = None  # rows with the same number stay together: a group, or copies
    times: np.ndarray | None = None  # a row is judged by a model of earlier ones
    copies: np.ndarray | None = None  # how many of the file's rows it stands for, where copies were merged
    places: np.ndarray | None = None  # in the dataset, so that a held-out row can be traced to its line

    @property
    def is_shuffle(self) -> bool:
        return self.units is None and self.times is None

    def __getitem__(self, rows: np.ndarray | slice | None) -> "Split":
        return (
            self if rows is None else Split(**{name: each[rows] for name, each in self.to_arrays().items()})
        )

    def to_arrays(self) -> Arrays:
        return {name: each for name, each in vars(self).items() if each is not None}

    @classmethod
    def joined(cls, folds: Sequence[Arrays]) -> "Split":
        """From each fold's `to_arrays`, which may stand among other arrays."""
        names = [name for name in vars(cls()) if name in folds[0]]
        return cls(**{name: np.concatenate([fold[name] for fold in folds]) for name in names})

    def folds(
        self,
        labels: np.ndarray,
        cases: np.ndarray,
        count: int | None,
        fraction: float,
        random: np.random.Generator,
    ) -> Folds:
        """`count` folds, or else one that holds `fraction` of the cases. Each leaves every class to learn.

        A fold may lack a tag, as the model will lack some of new rows' tags. Tags count as one class here.
        """
        needed = labels if labels.ndim == 1 else np.zeros(len(labels), np.intp)
        if self.times is None:
            return self._dealt(tagging.strata(labels), needed, cases, count, fraction, random)
        return self._in_time(self.times, needed, cases, count, fraction, random)

    def set_aside(
        self, labels: np.ndarray, weights: np.ndarray, random: np.random.Generator, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and those that say when to stop."""
        rows = random.permutation(np.flatnonzero(weights))
        if _ASIDE * len(rows) >= _LEAST_ASIDE:
            for held in self.folds(
                labels, 1 * (weights > 0), None, min(_ASIDE, most / len(rows)), random
            ).held:
                return rows[held.seen(len(labels))[rows]], held.rows
        return rows, rows[:0]

    def reserved(self, cases: np.ndarray, fraction: float, random: np.random.Generator) -> Reserve:
        """The latest `fraction`, or else a plain sample of the units. Strata would not leave it one."""
        if self.times is not None:
            taken, left = np.zeros_like(cases), cases
            for held in self._in_time(self.times, np.zeros_like(cases), cases, None, fraction, random).held:
                taken[held.rows], left = held.cases, cases * held.seen(len(cases))
            return Reserve(taken, left, cases)
        if self.units is not None:
            present = np.flatnonzero(cases)
            firsts = np.sort(present[np.unique(self.units[present], return_index=True)[1]])
            drawn = random.choice(firsts, round(fraction * len(firsts)), replace=False)
            taken = cases * np.isin(self.units, self.units[drawn])
        elif cases.sum() < _MOST_DRAWN:
            taken = random.multivariate_hypergeometric(cases, round(fraction * cases.sum()))
        else:
            taken = random.binomial(cases, fraction)
        return Reserve(taken, cases - taken, cases)

    def independent(self, cases: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """By row: one of each unit's cases, at random. Without units, all."""
        if self.units is None:
            return cases
        rows = np.flatnonzero(cases)
        rows = rows[np.argsort(random.exponential(1 / cases[rows]))]
        return np.bincount(rows[np.unique(self.units[rows], return_index=True)[1]], minlength=len(cases))

    def evened(self, cases: np.ndarray) -> np.ndarray:
        """What `independent` gives on average, where every row has a case."""
        if self.units is None:
            return cases
        return cases / np.bincount(units := _numbered(self.units), cases)[units]

    def inner_folds(self, labels: np.ndarray, cases: np.ndarray) -> list[InnerFold]:
        """Each row is judged once, by the other folds or by the earlier ones. The first then has none."""
        if self.times is not None:
            numbers = _spans(self.times, _INNER_FOLDS)
            return _inner_folds(numbers, lambda number: numbers < number)
        units = np.arange(len(labels)) if self.units is None else _numbered(self.units)
        contents = dealing.contents_of(units, tagging.strata(labels), np.ones(len(labels)))
        numbers = dealing.deal(contents, _INNER_FOLDS, 0.0, np.random.default_rng(0))[units]
        # A row of many cases would have most of them in the other folds.
        is_everywhere = (cases >= _INNER_FOLDS) & (self.units is None)
        return _inner_folds(numbers, lambda number: (numbers != number) | is_everywhere)

    def sampler(self, present: np.ndarray) -> Callable[[np.random.Generator, float | None], np.ndarray]:
        """A function that draws a share of the units, or with None a bootstrap sample of them.

        It gives how often each of the `present` rows was drawn.
        """
        units = np.arange(len(present))
        if self.units is not None:
            units = _numbered(self.units[present])
        if self.times is not None:  # a unit goes with the span in which it begins
            begins = np.full(units.max() + 1, np.inf)
            np.minimum.at(begins, units, self.times[present])
            units = _numbered(_spans(begins, _DRAWN_SPANS))[units]
        count = int(units.max()) + 1

        def draw(random: np.random.Generator, share: float | None) -> np.ndarray:
            drawn = random.choice(count, count if share is None else math.ceil(share * count), share is None)
            return np.bincount(drawn, minlength=count)[units]

        return draw

    def evidence(self, is_wrong: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> Evidence:
        """For the share of the cases that are wrong. Of groups and spans of time, the worse counts."""
        spans = None if self.times is None else _spans(self.times, _COUNTED_SPANS)
        total, found, labels = float(cases.sum()), [], tagging.kinds(labels)
        for units in (_numbered(each) for each in (self.units, spans) if each is not None):
            # A few mistakes cannot show how they cluster, so the labels' clustering counts as one more.
            of_labels, plain = _variances(units, labels == np.bincount(labels, cases).argmax(), cases)
            prior = of_labels / plain if plain else total / (units.max() + 1)
            clustered, plain = _variances(units, is_wrong, cases)
            effect = max((clustered + prior) / (plain + 1.0), 1.0)  # Kish's design effect
            found.append(Evidence(total / effect, max(float(units.max()), 1.0)))
        return min(found, default=Evidence(total, math.inf))

    def _dealt(
        self,
        strata: np.ndarray,
        labels: np.ndarray,
        cases: np.ndarray,
        count: int | None,
        fraction: float,
        random: np.random.Generator,
    ) -> Folds:
        rows, sizes = of_cases.copies(cases, max(_MOST_DEALT, 2 * len(labels)))
        own, classes = labels[rows], int(labels.max()) + 1
        units = np.arange(len(rows)) if self.units is None else _numbered(self.units[rows])
        if self.units is None and sizes.max() == 1:
            folds = dealing.in_turn(strata[rows], random.random(len(rows)), count, fraction)
        else:
            contents = dealing.contents_of(units, strata[rows], sizes)
            by_unit = dealing.deal(contents, count, fraction, random)
            if not count and self.units is not None:
                by_unit = dealing.with_every_class(by_unit, contents, fraction)
            folds = by_unit[units]

        # If one fold has all of a class, its units are never held out.
        lowest, highest = np.full(classes, count or 1), np.full(classes, NEVER)
        np.minimum.at(lowest, own, folds)
        np.maximum.at(highest, own, folds)
        stranded = (lowest == highest) & (lowest != NEVER)
        if stranded.any():
            folds[np.isin(units, units[stranded[own]])] = NEVER

        held = []
        for fold in range(folds.max() + 1):
            if len(pieces := np.flatnonzero(folds == fold)):
                taken = np.bincount(rows[pieces], sizes[pieces])
                own_rows = np.flatnonzero(taken > 0)
                held.append(Held(own_rows, taken[own_rows].astype(sizes.dtype)))
        is_rare = stranded | (highest == NEVER) | (np.bincount(own, sizes, classes) < (count or 2))
        return Folds(held, np.flatnonzero(is_rare))

    def _in_time(
        self,
        times: np.ndarray,
        labels: np.ndarray,
        cases: np.ndarray,
        count: int | None,
        fraction: float,
        random: np.random.Generator,
    ) -> Folds:
        """The latest `fraction` of the cases, or else all but the first of `count` + 1 even spans."""
        present = cases > 0
        moments, places = np.unique(times[present], return_inverse=True)
        # Rows of one moment stay together, so a span begins at the moment that is nearest to its share.
        before = np.bincount(places, cases[present]).cumsum()[:-1] / cases.sum()
        shares = np.arange(1, count + 1) / (count + 1) if count else [1.0 - fraction]
        starts = sorted({moments[1 + np.abs(before - share).argmin()] for share in shares if len(before)})
        held, is_late = [], np.zeros(int(labels.max()) + 1, bool)
        for start, stop in pairwise([*starts, np.inf]):
            is_seen, is_held = present & (times < start), present & (start <= times) & (times < stop)
            if self.units is not None:
                is_seen, is_held = _apart(_numbered(self.units), is_seen, is_held, random)
            is_lacking = np.bincount(labels[is_seen], minlength=len(is_late)) == 0
            is_late |= is_lacking
            if is_held.any() and not is_lacking.any():
                held.append(Held(np.flatnonzero(is_held), cases[is_held], ~is_seen))
        return Folds(held, np.flatnonzero(is_late))


SHUFFLE = Split()


def _apart(
    units: np.ndarray, is_seen: np.ndarray, is_held: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A unit with rows on both sides keeps one side's. Both sides lose about the same share of their rows."""
    seen, held = (np.bincount(units, each) / max(each.sum(), 1) for each in (is_seen, is_held))
    both = np.flatnonzero(seen * held)
    both = both[np.lexsort((random.random(len(both)), seen[both] / held[both]))]
    lost_seen, lost_held = np.r_[0.0, seen[both].cumsum()], held[both].sum() - np.r_[0.0, held[both].cumsum()]
    cut = np.maximum(lost_seen, lost_held).argmin()
    return is_seen & ~np.isin(units, both[:cut]), is_held & ~np.isin(units, both[cut:])


def _numbered(values: np.ndarray) -> np.ndarray:
    """From 0, in their order."""
    return np.unique(values, return_inverse=True)[1]


def _spans(times: np.ndarray, count: int) -> np.ndarray:
    """Each row's number among so many even spans. Rows of one moment stay together."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def _inner_folds(numbers: np.ndarray, teaches: Callable[[int], np.ndarray]) -> list[InnerFold]:
    return [
        InnerFold(np.flatnonzero(numbers == each), np.flatnonzero(teaches(each)))
        for each in np.unique(numbers)
    ]


def _variances(units: np.ndarray, values: np.ndarray, cases: np.ndarray) -> tuple[float, float]:
    """Of the values' sum, if the units are independent, and if the cases were."""
    departures = values - np.average(values, weights=cases)
    by_unit = np.bincount(units, cases * departures)
    return float(by_unit @ by_unit) * len(by_unit) / max(len(by_unit) - 1, 1), float(cases @ departures**2)
