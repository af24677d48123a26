"""How large each weight may be, by empirical Bayes.

The weights of one group are normal, with variances size * smoothness ** power. Nobody knows a group's size
and power, so each point of a grid counts by its posterior probability. The prior is learnt from all groups of
one kind (Stephens, 2017): where most columns are noise, each must show more before it is believed.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

from riskmin.solvers.convex.methods.tools import hessian
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.families.additive.shapes import PAIR

_SIZES, _LARGEST_SIZE = 15, 30.0
_POWERS = (0.5, 1.0, 2.0)
_IMAGINED_GROUPS, _EM_STEPS = 2.0, 20
_PAIR_TILT = 0.15  # most pairs do nothing, so the imagined ones lean to small sizes

# Neighbouring sizes share their counts, or else the prior of a few groups would be a few spikes.
_BLUR = special.softmax(-0.5 * np.subtract.outer(np.arange(_SIZES), np.arange(_SIZES)) ** 2, axis=1)


class Likelihood(NamedTuple):
    """Weights x scores. The log likelihood of a weight w is taken to be pull * w - precision * w^2 / 2."""

    pull: np.ndarray
    precision: np.ndarray

    @classmethod
    def at(cls, coef: np.ndarray | float, slope: np.ndarray, curvature: np.ndarray) -> Self:
        """From the derivatives of the negative log likelihood."""
        precision = curvature / _free_share(curvature.shape[1])
        return cls(precision * coef - slope, precision)


class Grid:
    def __init__(self, cases: float, columns: int) -> None:
        """The least size is as good as 0: the rows cannot detect it, and all columns' add up to little."""
        sizes = np.geomspace(0.1 / (cases + 30 * columns), _LARGEST_SIZE, _SIZES)
        self._sizes, self._powers = (each.ravel() for each in np.meshgrid(sizes, _POWERS))

    def variances(self, smoothness: np.ndarray) -> np.ndarray:
        """Weights x points."""
        return (self._sizes * np.exp(np.log(smoothness)[:, None] * self._powers)).astype(np.float32)

    def log_prior(self, factors: np.ndarray, kind: int) -> np.ndarray:
        """By point. It is found by EM, from the `log_factors` of these groups, and a few imagined ones."""
        prior = imagined = special.softmax(-_PAIR_TILT * (kind == PAIR) * np.log(self._sizes))
        likelihoods = special.softmax(factors, axis=1)
        for _ in range(_EM_STEPS):
            counts = prior * (1.0 / (likelihoods @ prior) @ likelihoods)
            counts = (counts.reshape(-1, _SIZES) @ _BLUR).ravel()
            prior = (counts + _IMAGINED_GROUPS * imagined) / (len(factors) + _IMAGINED_GROUPS)
        return np.log(prior)


def log_factors(likelihood: Likelihood, variances: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Groups x points: the log of Bayes' factor against weights of 0. Groups begin at `starts`."""
    total, free = np.zeros(variances.shape, np.float32), _free_share(likelihood.pull.shape[1])
    for pull, precision in zip(*(each.T.astype(np.float32) for each in likelihood), strict=True):
        narrowing = 1 + precision[:, None] * variances
        total += np.square(pull)[:, None] * variances / narrowing - free * np.log(narrowing)
    return np.add.reduceat(total, starts, dtype=np.float64) / 2


def supported(precision: np.ndarray, variances: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """The variance that shrinks each weight as far as the points do on average. Both are weights x points."""
    shrunk = posterior / (1.0 + precision.mean(axis=1, keepdims=True) * variances)
    return (shrunk * variances).sum(axis=1) / shrunk.sum(axis=1)


def own_shares(point: Point, cases: float, random: np.random.Generator) -> np.ndarray:
    """For weights whose prior variance is 1: how much of each one's curvature no other could stand in for.

    Without this, each of several correlated columns would be believed as if it were alone.
    """
    columns, block = hessian.leading(point, random)
    root = linalg.cholesky(cases * block + np.eye(len(block)), lower=True, overwrite_a=True)
    posterior_variances = np.square(linalg.lapack.dtrtri(root, lower=True)[0]).sum(axis=0)
    shares = np.ones(len(point.coef))
    shares[columns] = np.clip((1.0 / posterior_variances - 1.0) / (cases * block.diagonal()), 1e-6, 1.0)
    return shares


def _free_share(scores: int) -> float:
    """Softmax has one score more than it needs."""
    return 1.0 - (scores > 1) / scores
