"""A problem's rows, and all that is worked out over them, here or on shards. It knows of no points."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.convex import balance
from riskmin.solvers.convex.row_hessians import RowHessians
from riskmin.solvers.convex.row_kernels import WeightedSums, add_intercept, weigh, weighted_sums
from riskmin.solvers.core import cases
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.row_sums import by_row, row_sum
from riskmin.solvers.objective import losses
from riskmin.solvers.objective.margins import Logistic
from riskmin.solvers.objective.penalties import Penalty

_CHUNK = 1 << 17  # scores


def score_chunks(lines: np.ndarray) -> list[slice]:
    return threads.chunks(len(lines), 1 + _CHUNK // lines.shape[1])


class _RoundTrip(NamedTuple):
    scores: np.ndarray
    row_losses: np.ndarray
    residuals: np.ndarray
    sums: tuple[float, np.ndarray, Any]  # the risk, its gradient, and its slope in the intercept


@dataclass(frozen=True, eq=False)
class RowProblem:
    features: Matrix
    labels: np.ndarray  # class codes, int32
    shares: np.ndarray  # row weights that sum to 1
    loss: losses.Loss
    penalty: Penalty
    has_intercept: bool
    offsets: np.ndarray | None = None  # `placed`, rows x scores: added to the scores, in an inner problem
    counts: np.ndarray | None = None  # if rows stand for several cases: how many

    @property
    def cases(self) -> np.ndarray:
        return cases.of_rows(self.shares, self.counts)

    @property
    def positive_share(self) -> float:
        """Of two classes, the second one's."""
        return self.mean(self.features.placed(self.labels))

    @by_row
    def zero_scores(self) -> np.ndarray:
        return np.zeros((self.features.height, self.loss.score_count))

    @by_row
    def _round_trip(self, coef: np.ndarray, intercept: np.ndarray) -> _RoundTrip:
        assert self.offsets is None
        height, count = self.features.height, len(intercept)
        scores, residuals, values = np.empty((height, count)), np.empty((height, count)), np.empty(height)
        slopes: dict[int, np.ndarray] = {}

        def respond(rows: slice, products: np.ndarray) -> None:
            add_intercept(products, intercept, scores[rows])
            losses.evaluate_into(self.loss, self.labels[rows], scores[rows], residuals[rows], values[rows])
            weigh(
                residuals[rows], self.shares[rows], products, slopes.setdefault(rows.start, np.zeros(count))
            )

        gradient = self.features.round_trip(coef, respond)
        slope = sum(slopes[start] for start in sorted(slopes))
        return _RoundTrip(scores, values, residuals, (self.mean(values), gradient, slope))

    def _intercept_guess(self) -> np.ndarray:
        """The best intercept for w = 0, in closed form."""
        totals = np.bincount(self.labels, self.shares, max(2, self.loss.score_count))
        if len(totals) <= 8:  # summed in pairs, which leaves nothing for Newton's method to mend
            totals = np.array([(self.shares * (self.labels == code)).sum() for code in range(len(totals))])
        logs = np.log(np.maximum(totals, 1e-300))
        if self.loss.score_count > 1:
            return logs - logs.mean()
        is_logistic = isinstance(self.loss, losses.Binary) and isinstance(self.loss.margin_loss, Logistic)
        return np.diff(logs if is_logistic else totals)

    @row_sum
    def mean(self, per_row: np.ndarray) -> float:
        if len(per_row) <= _CHUNK:
            return float((self.shares * per_row).sum())
        chunks = threads.chunks(len(per_row), _CHUNK // 4)  # whose products stay in the cache
        return float(np.sum([(self.shares[rows] * per_row[rows]).sum() for rows in chunks]))

    @row_sum
    def weighted_sums(self, values: np.ndarray) -> WeightedSums:
        if values.size <= 4 * _CHUNK:
            return weighted_sums(self.shares, values)
        blocks = threads.split(len(values), values.size)
        totals, sizes = np.sum(
            threads.each(lambda rows: weighted_sums(self.shares[rows], values[rows]), blocks), 0
        )
        return totals, sizes

    @row_sum
    def rmatvec(self, residuals: np.ndarray) -> np.ndarray:
        return self.features.rmatvec(residuals, by_row=self.shares)

    @row_sum
    def risk_and_sums(self, row_losses: np.ndarray, residuals: np.ndarray) -> tuple[float, WeightedSums]:
        """Together, since each call to the shards costs more than either sum."""
        return self.mean(row_losses), self.weighted_sums(residuals)

    @by_row
    def evaluate(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every row's loss and residual."""
        return losses.evaluate(self.loss, self.labels, scores)

    @by_row
    def row_hessians(self, residuals: np.ndarray) -> RowHessians:
        return RowHessians(*self.loss.hessians(self.labels, self.shares, residuals), self.has_intercept)

    @by_row
    def scaled_by_class(self, dual: np.ndarray, factors: np.ndarray, in_place: bool = False) -> np.ndarray:
        scaled, by_row = dual if in_place else np.empty(dual.shape), factors[self.labels, None]
        chunks = score_chunks(dual)
        threads.each(lambda rows: np.multiply(dual[rows], by_row[rows], out=scaled[rows]), chunks)
        return scaled

    @row_sum
    def _class_totals(self, dual: np.ndarray) -> np.ndarray:
        return balance.class_totals(self.loss, self.labels, self.shares, dual)

    def column_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's weighted mean, or 0 without an intercept; and its mean square about that."""
        shares = self.shares[:, None]
        means = self.features.rmatvec(shares) * self.has_intercept
        squares = self.features.rmatvec(shares, squared=True)
        return means, np.maximum(squares - means**2, 1e-12 * squares)

    def standard_error(self, row_losses: np.ndarray) -> float:
        """Of the risk."""
        return float(np.sqrt(self.mean((row_losses - self.mean(row_losses)) ** 2) / self.cases.sum()))

    def most_terms(self, coef: np.ndarray) -> float:
        """A bound on the length of the terms that any score is the sum of. It takes no pass."""
        return float(max(coef.max(), -coef.min()) * np.sqrt(self.features.square_norms.max()))

    @row_sum
    def mean_terms(self, coef: np.ndarray, dual: np.ndarray) -> float:
        """That length in each row, weighted by the size of its dual variables."""
        lengths = np.sqrt(self.features.row_squares(np.square(coef).max(axis=1)))
        return self.mean(lengths * np.abs(dual).sum(axis=1))

    def sums_by_intercept(self, dual: np.ndarray) -> WeightedSums:
        """For each intercept, the sum that must be zero, and the size of its terms."""
        return self.weighted_sums(dual)
