"""How large each weight may be, by empirical Bayes.

The weights of one group are normal, with variances size * smoothness ** power. Nobody knows a group's size
and power, so each point of a grid counts by its posterior probability. The prior is learnt from all groups of
one kind (Stephens, 2017): where most columns are noise, each must show more before it is believed.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.solvers.families.additive.knobs import K
from riskmin.solvers.families.additive.shapes import PAIR

_STEPS = 20


class Evidence(NamedTuple):
    """Weights x scores. The log likelihood of a weight u is taken to be pull * u - precision * u^2 / 2."""

    pull: np.ndarray
    precision: np.ndarray


def grid() -> tuple[np.ndarray, np.ndarray]:
    sizes, powers = np.meshgrid(np.geomspace(K.low, 100.0, 15), K.powers)
    return sizes.ravel(), powers.ravel()


def rival_variances(smoothness: np.ndarray) -> np.ndarray:
    """Weights x points of the grid."""
    sizes, powers = grid()
    return (sizes * np.exp(np.log(smoothness)[:, None] * powers)).astype(np.float32)


def log_factors(evidence: Evidence, rivals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Groups x points: the log of Bayes' factor against weights of 0. Groups begin at `starts`."""
    total, scores = np.zeros(rivals.shape, np.float32), evidence.pull.shape[1]
    free = np.float32(1 - (scores > 1) / scores)  # softmax has one score more than it needs
    for pull, precision in zip(*(each.T.astype(np.float32) for each in evidence), strict=True):
        widening = 1 + precision[:, None] * rivals
        total += np.square(pull)[:, None] * rivals / widening - free * np.log(widening)
    return np.add.reduceat(total, starts, dtype=np.float64) / 2


def prior(factors: np.ndarray, kind: int) -> np.ndarray:
    """The logs of the points' probabilities, by EM from these groups and a few imagined ones."""
    imagined = grid()[0] ** -(K.pair_slope if kind == PAIR else K.slope)
    chances = imagined = imagined / imagined.sum()
    likelihoods = special.softmax(factors, axis=1)
    for _ in range(_STEPS):
        counts = chances * (1.0 / (likelihoods @ chances) @ likelihoods)
        chances = (counts + K.strength * imagined) / (len(factors) + K.strength)
    return np.log(chances)


def variances(evidence: Evidence, rivals: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Those that shrink each weight as far as the points do on average. `posterior` is weights x points."""
    kept = posterior / (1.0 + evidence.precision.mean(axis=1, keepdims=True) * rivals)
    return (kept * rivals).sum(axis=1) / kept.sum(axis=1)
