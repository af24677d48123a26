"""95% intervals for figures and for their differences, which count groups, copies and spans of time."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.solvers.core import metrics
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import Evidence

CONFIDENCE = 0.95
_UPPER = (1 + CONFIDENCE) / 2

Interval = tuple[float, float]


class Area(NamedTuple):
    """Under the ROC curve."""

    value: float
    influences: np.ndarray  # the slope by each row's share of the cases


def area_of(predictions: Predictions, in_pairs: bool) -> Area | None:
    """None for tags, for rows of one class, and if the model has no figure for each class to rank rows by."""
    rows, probabilities = predictions.rows, predictions.probabilities
    if rows.labels.ndim == 2 or np.ptp(rows.labels) == 0:
        return None
    if (auc := predictions.ranking(rows.cases)[0]) is not None:
        return Area(auc, metrics.ranking_influences(rows.ranks, rows.labels == 1, rows.cases)[0])
    if probabilities is None and in_pairs:
        return None
    support = rows.scores if probabilities is None else probabilities
    return Area(*metrics.one_against_rest(support, rows.labels, rows.cases))


class Sample(NamedTuple):
    """Rows that stand for new ones."""

    predictions: Predictions
    strata: np.ndarray
    widening: float  # a factor on each variance

    def error_interval(self, rate: float) -> Interval:
        return _wilson(rate, self._evidence(self.predictions.is_wrong))

    def auc_interval(self, area: Area) -> Interval:
        """DeLong's, unless the rows show no spread. Then it is that of the widest spread that could be."""
        labels, cases = self.predictions.rows.labels, self.predictions.rows.cases
        total, by_class = float(cases.sum()), np.bincount(labels, cases)
        sizes, largest = by_class[by_class > 0], np.abs(area.influences).max()
        if sizes.min() < 2 or largest < 1e-9:
            # The most that one case can move the area. Of two classes that is 1 / the rarer's cases, and the
            # variance is at most a share's among so many (Birnbaum and Klose, 1957).
            as_rest = 1.0 / (total - sizes)
            reach = (1.0 / sizes + as_rest.sum() - as_rest).max() / len(sizes)
            size, freedom = self._evidence(np.zeros(len(labels)))
            return _wilson(area.value, Evidence(size / total / reach, freedom))
        own = by_class[labels]
        size, freedom = self._evidence(area.influences / largest)
        variance = np.average(area.influences**2 * own / (own - 1), weights=cases) / size
        radius = float(special.stdtrit(freedom, _UPPER) * np.sqrt(variance))
        # Few units leave an area skewed, as few cases do a share. So as far as the rows are worth less than
        # their number, the ends reach out to Wilson's for the same variance.
        low, high = _wilson(area.value, Evidence(area.value * (1 - area.value) / variance, freedom))
        below, above = (
            radius + (1 - size / total) * max(reach - radius, 0.0)
            for reach in (area.value - low, high - area.value)
        )
        return max(area.value - below, 0.0), min(area.value + above, 1.0)

    def log_loss_interval(self) -> Interval | None:
        """A few large losses make much of the mean. So this is a gamma's, as in Fay and Feuer (1997)."""
        rows, probabilities = self.predictions.rows, self.predictions.probabilities
        if probabilities is None or (total := float(rows.cases.sum())) < 2:
            return None
        known = rows.labels if rows.labels.ndim == 1 else rows.labels[:, : probabilities.shape[1]]
        losses = metrics.log_losses(probabilities, known)
        mean = float(np.average(losses, weights=rows.cases))
        # The rows may lack a mistake. It would cost what the model staked, as far as so few rows can show.
        mistake = -math.log(max(-math.expm1(-mean), 1.0 / (total + 1)))
        if not (largest := max(float(np.abs(losses - mean).max()), abs(mistake - mean))) > 1e-9:
            return None
        size, freedom = self._evidence((losses - mean) / largest)
        # The upper end allows for one more such case.
        extra = largest / size
        variance = np.average((losses - mean) ** 2, weights=rows.cases) / size + extra**2
        variance *= (special.stdtrit(min(freedom, total - 1), _UPPER) / special.ndtri(_UPPER)) ** 2
        low = special.gammaincinv(mean**2 / variance, 1 - _UPPER) * variance / mean if mean > 1e-9 else 0.0
        shape = max((mean + extra) ** 2 / variance, 1.0)  # below 1, more variance could lower the end
        return float(low), float(special.gammaincinv(shape, _UPPER) * math.sqrt(variance / shape))

    def _evidence(self, values: np.ndarray) -> Evidence:
        """For the mean of values that are as large as a mistake at most."""
        rows = self.predictions.rows
        size, freedom = rows.split.evidence(values, self.strata, rows.cases)
        return Evidence(size / self.widening, freedom)


def paired(
    differences: np.ndarray,
    rows: HeldOut,
    widening: float,
    stake: float = 1.0,
    confidence: float = CONFIDENCE,
) -> tuple[float, float]:
    """The weighted mean of two models' differences on these rows, and the radius of its interval."""
    mean, weights, cases = float(np.average(differences, weights=rows.weights)), rows.weights, rows.cases
    by_case = (differences - mean) * (weights / weights.sum()) / (cases / cases.sum())
    # As large as a mistake at most, since `evidence` adds one to them.
    size, freedom = rows.split.evidence(by_case / (np.abs(by_case).max() or 1.0), rows.labels, cases)
    # One more case differs by `stake`, or else models that agree on a few rows would seem to agree on all.
    variance = widening * (np.average(by_case**2, weights=cases) + stake**2 / size) / size
    t = special.stdtrit(min(freedom, max(cases.sum() - 1.0, 1.0)), (1 + confidence) / 2)
    return mean, float(t * np.sqrt(variance))


def _wilson(rate: float, evidence: Evidence) -> Interval:
    """For as many independent cases as the rows are worth, with Student's t (Korn and Graubard, 1998)."""
    size, t = evidence.size, float(special.stdtrit(evidence.freedom, _UPPER))
    centre = (rate * size + t**2 / 2) / (size + t**2)
    radius = t * math.sqrt(max(rate * (1 - rate), 0.0) * size + t**2 / 4) / (size + t**2)
    return centre - radius if rate else 0.0, centre + radius if rate < 1 else 1.0
