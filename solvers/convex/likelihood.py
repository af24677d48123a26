"""Logistic regression without a penalty, with its whole Hessian: the exact optimum, or the limit of it.

Where classes are separated, some rows' probabilities of some classes tend to 0. With those at 0, the rest of
the likelihood has a maximum, and the weights that grow without end are just those it says nothing of (Geyer,
2009). So separation, like collinearity, shows as a null space of the information.
"""

from collections.abc import Iterator

import numpy as np
import scipy
from scipy import sparse, special

from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import Features, dense

MOST_WEIGHTS = 2000
_ENTRIES = 2**21  # at a time
_CENTRING_ROWS = 1000
_NEVER = 1e-10  # a probability that counts as 0
_AT_REST = 1e-6  # a step's largest change in a log probability. It leaves an error of about its square
_MOST_STEPS, _MOST_HALVINGS = 100, 60
_LEAST_PIVOT = 1e-11  # the share of a column's variance that the others leave, below which it is theirs
_ROUNDING = 1e-6  # in a null vector, whose own entry is 1


class Inverse:
    """A generalised inverse of an information matrix, by Cholesky's method with pivots."""

    def __init__(self, matrix: np.ndarray, least_pivot: float = 10 * _LEAST_PIVOT) -> None:
        self._scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))[:, None]
        scaled = matrix / self._scales / self._scales.T
        factor, order, self.rank, _ = scipy.linalg.lapack.dpstrf(scaled, least_pivot)
        self._kept, self._aliased = np.split(order - 1, [self.rank])
        self._upper, self._beside = np.split(factor[: self.rank], [self.rank], axis=1)

    def times(self, columns: np.ndarray) -> np.ndarray:
        solved = np.zeros(columns.shape)
        if self.rank:
            own = (columns / self._scales)[self._kept]
            solved[self._kept] = scipy.linalg.cho_solve((self._upper, False), own)
        return solved / self._scales

    def determines(self, contrasts: np.ndarray) -> np.ndarray:
        """By column: whether it is orthogonal to the null space."""
        scaled = contrasts / self._scales
        left = scaled[self._aliased]
        if self.rank and len(left):
            left -= scipy.linalg.solve_triangular(self._upper, self._beside).T @ scaled[self._kept]
        return np.abs(left).max(axis=0, initial=0) <= _ROUNDING * np.abs(scaled).max(axis=0)


class Likelihood:
    """Of these `rows` of the features. A point is a column: each score's weights, and then its intercept."""

    def __init__(
        self, features: Features, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, intercept: bool
    ) -> None:
        self._features, self._rows, self._intercept = features, rows, intercept
        self.labels, self.weights, self.width = labels, weights, features.shape[1] + 1
        # Unlike a mean, a median keeps a sparse column sparse, and is not moved by a stray number.
        some = dense(features[rows[:: 1 + len(rows) // _CENTRING_ROWS]], np.float64)
        self._centre = np.quantile(some, 0.5, axis=0, method="lower") * intercept

    def point(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        return np.vstack([coef, intercept + self._centre @ coef]).T.reshape(-1, 1)

    def coefficients(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = point.reshape(-1, self.width).T
        return np.ascontiguousarray(both[:-1]), both[-1] - self._centre @ both[:-1]

    def blocks(self, scores: int = 1) -> Iterator[tuple[slice, Features]]:
        """The centred rows, each with a last entry for the intercept."""
        features, shift = self._features, np.append(-self._centre, self._intercept)
        size = 1 + _ENTRIES // (scores * (1 + features.size // features.shape[0]))
        for some in threads.chunks(len(self._rows), size):
            threads.check()
            values = features[self._rows[some]]
            ones = np.ones((values.shape[0], 1))
            if isinstance(values, np.ndarray):
                yield some, np.hstack([values, 0 * ones]) + shift
            else:
                values.resize(len(ones), self.width)
                yield some, values + sparse.csr_array(ones) @ sparse.csr_array(shift[None])

    def logits(self, point: np.ndarray) -> np.ndarray:
        """Rows x classes."""
        scores = np.vstack([block @ point.reshape(-1, self.width).T for _, block in self.blocks()])
        return scores if scores.shape[1] > 1 else scores * [0.0, 1.0]

    def limit(self, point: np.ndarray) -> np.ndarray:
        """The probabilities at a `maximum`, with those that tend to 0 at 0."""
        probabilities = special.softmax(self.logits(point), axis=1)
        probabilities[probabilities < _NEVER] = 0.0
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def residuals(self, probabilities: np.ndarray) -> np.ndarray:
        """Rows x scores, times the rows' weights."""
        is_own = self.labels[:, None] == np.arange(probabilities.shape[1])
        return _of_scores(np.where(is_own, _rest(probabilities), -probabilities)) * self.weights[:, None]

    def information(self, probabilities: np.ndarray) -> np.ndarray:
        roots = np.sqrt(self.weights)[:, None]
        own = roots * np.sqrt(_of_scores(probabilities * _rest(probabilities)))
        count = own.shape[1]
        total, diagonal = np.zeros((count * self.width,) * 2), np.zeros((count, self.width, self.width))
        for some, block in self.blocks(count):
            if count > 1:
                total -= gram(by_score(block, roots[some] * probabilities[some]))
            for score in range(count):
                diagonal[score] += gram(by_score(block, own[some, score : score + 1]))
        total.reshape(count, self.width, count, self.width)[range(count), :, range(count)] = diagonal
        return total

    def maximum(self, point: np.ndarray) -> np.ndarray | None:
        """By Newton's method, until all probabilities rest but those that count as 0. Else None."""
        logits = self.logits(point)
        for _ in range(_MOST_STEPS):
            probabilities = special.softmax(logits, axis=1)
            residuals = self.residuals(probabilities)
            slope = np.sum([block.T @ residuals[some] for some, block in self.blocks()], axis=0)
            step = Inverse(self.information(probabilities), _LEAST_PIVOT).times(slope.T.reshape(-1, 1))
            moves = self.logits(step)
            moves -= (probabilities * moves).sum(axis=1, keepdims=True)
            largest, loss = np.abs(moves[probabilities >= _NEVER]).max(), self._loss(logits)
            shares = (0.5**halvings for halvings in range(_MOST_HALVINGS))
            share = next((each for each in shares if self._loss(logits + each * moves) <= loss * 1.000001), 0)
            if not share:
                break
            point, logits = point + share * step, logits + share * moves
            if largest < _AT_REST:
                return point
        return None

    def nearest(self, start: np.ndarray, maximum: np.ndarray) -> np.ndarray:
        """The maximum, but with the endless weights as they were at the start, and so no surer than then."""
        if (limit := self.limit(maximum)).all():
            return maximum
        information = self.information(limit)
        near = start + Inverse(information).times(information @ (maximum - start))
        return near if self._loss(self.logits(near)) <= self._loss(self.logits(start)) else maximum

    def _loss(self, logits: np.ndarray) -> float:
        own = logits[np.arange(len(logits)), self.labels]
        return float(self.weights @ np.logaddexp.reduce(logits - own[:, None], axis=1))


def by_score(block: Features, factors: np.ndarray) -> Features:
    """The rows times each column of the factors, side by side."""
    if isinstance(block, np.ndarray):
        return (factors[:, :, None] * block[:, None]).reshape(len(block), -1)
    return sparse.hstack([sparse.diags_array(each) @ block for each in factors.T], format="csr")


def gram(block: Features) -> np.ndarray:
    return dense(block.T @ block, np.float64)


def _of_scores(by_class: np.ndarray) -> np.ndarray:
    return by_class if by_class.shape[1] > 2 else by_class[:, 1:]


def _rest(probabilities: np.ndarray) -> np.ndarray:
    """1 - p, which for the likeliest class would be lost in rounding."""
    is_top = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    return np.where(is_top, (probabilities * ~is_top).sum(axis=1, keepdims=True), 1.0 - probabilities)
