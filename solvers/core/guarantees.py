"""Cutoffs whose promises hold in finite samples, for independent cases that had no part in the model.

A row's `support` is the model's probability for a class, or any other number that speaks for it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

_STEPS = 100  # cutoffs that an error rate is tested at
_POWER = 0.9


class Answered(NamedTuple):
    """By falling cutoff: how many cases reach it, and how many of those are wrong."""

    cases: np.ndarray
    wrong: np.ndarray

    @classmethod
    def at(
        cls, cutoffs: np.ndarray, support: np.ndarray, is_wrong: np.ndarray, cases: np.ndarray
    ) -> "Answered":
        first = np.searchsorted(-cutoffs, -support)
        return cls(*(np.bincount(first, each, len(cutoffs)).cumsum() for each in (cases, cases * is_wrong)))


class Rehearsal(NamedTuple):
    """What other rows say of an error rate. It fixes the tests and their order, and so cannot bias them."""

    cutoffs: np.ndarray  # falling, to one that answers every row
    shares: np.ndarray  # that each answers
    error_rates: np.ndarray

    @classmethod
    def of(cls, support: np.ndarray, is_wrong: np.ndarray, cases: np.ndarray) -> "Rehearsal":
        order = np.argsort(-support)
        steps = np.searchsorted(cases[order].cumsum(), np.arange(1, _STEPS) / _STEPS * cases.sum())
        cutoffs = np.r_[_just_below(np.unique(support[order[steps]]))[::-1], -np.inf]
        answered, wrong = Answered.at(cutoffs, support, is_wrong, cases)
        return cls(cutoffs, answered / answered[-1], (wrong + 0.5) / (answered + 1.0))

    def cases_needed(self, error_rate: float, confidence: float) -> float:
        """Roughly, to pass a test nine times in ten. Infinite if every cutoff is wrong too often."""
        is_able = self.error_rates < error_rate
        rates, shares = self.error_rates[is_able], self.shares[is_able]
        noise = special.ndtri(confidence) * math.sqrt(error_rate * (1 - error_rate))
        noise += special.ndtri(_POWER) * np.sqrt(rates * (1 - rates))
        answered = np.maximum((noise / (error_rate - rates)) ** 2, fewest_to_test(error_rate, confidence))
        return float((answered / shares).min(initial=np.inf))


def for_error_rate(
    support: np.ndarray,
    is_wrong: np.ndarray,
    cases: np.ndarray,
    rehearsal: Rehearsal,
    error_rate: float,
    confidence: float,
) -> float | None:
    """The least support that is answered, if any passes: Learn then Test (Angelopoulos et al., 2021).

    Tests in a fixed order share one level, if they stop at the first failure. The highest cutoffs answer too
    few cases to pass, so the order begins at the one that is likeliest to.
    """
    expected = rehearsal.shares * cases.sum()
    start = int(_at_most(expected * rehearsal.error_rates, expected, error_rate).argmin())
    answered, wrong = Answered.at(rehearsal.cutoffs, support, is_wrong, cases)
    passed = int(np.cumprod(_at_most(wrong, answered, error_rate)[start:] <= 1 - confidence).sum())
    return float(rehearsal.cutoffs[start + passed - 1]) if passed else None


def for_recall(support: np.ndarray, cases: np.ndarray, recall: float, confidence: float) -> float:
    """Of at least `fewest_to_test` positive cases: a tolerance limit (Wilks, 1941)."""
    order = np.argsort(support)
    below = cases[order].cumsum() - cases[order]
    is_safe = _at_most(below, cases.sum(), 1 - recall) <= 1 - confidence
    return float(_just_below(support[order[max(is_safe.sum() - 1, 0)]]))


def for_sets(support: np.ndarray, cases: np.ndarray, coverage: float) -> float:
    """From the true classes of at least `fewest_for_sets` cases: split conformal prediction."""
    order, rank = np.argsort(support), math.floor((cases.sum() + 1) * (1 - coverage) + 1e-9)
    return float(_just_below(support[order[np.searchsorted(cases[order].cumsum(), min(rank, cases.sum()))]]))


def fewest_to_test(rate: float, confidence: float) -> int:
    """So many cases without a failure show that failures are rarer than this."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-rate))


def fewest_for_sets(coverage: float) -> int:
    return max(math.ceil(coverage / (1 - coverage) - 1e-9), 1)


def _at_most(count: np.ndarray, trials: np.ndarray, rate: float) -> np.ndarray:
    """The binomial's lower tail."""
    return np.where(count < trials, special.betainc(np.maximum(trials - count, 1e-9), count + 1, 1 - rate), 1)


def _just_below(support: np.ndarray) -> np.ndarray:
    """Many rows may share one support, and rounding must not put them on the other side of a cutoff."""
    return support - 1e-5 * np.abs(support) - 1e-12
