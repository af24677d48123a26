"""With a free intercept, a weighted dual point must sum to zero."""

import numpy as np
from scipy import sparse

from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.objective.losses import Loss


def class_totals(loss: Loss, labels: np.ndarray, shares: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The weighted dual point, summed within each true class."""
    shape = max(2, loss.score_count), len(dual)
    return sparse.csc_array((shares, labels, np.arange(len(dual) + 1)), shape) @ dual


def factors(loss: Loss, totals: np.ndarray) -> np.ndarray:
    """Each class's rows are to be scaled down by one factor, which keeps them in the conjugate's domain."""
    flows = loss.flows(totals)
    found = _stationary(np.maximum(flows / max(flows.max(), 1e-300), 1e-100))
    return found / found.max()


@compiled
def _stationary(flows: np.ndarray) -> np.ndarray:
    """Positive factors on the rows of `flows` under which every class gives as much as it gets.

    Grassmann, Taksar and Heyman's elimination: it never subtracts, so even tiny flows keep their digits.
    """
    for last in range(len(flows) - 1, 0, -1):
        leaving = 0.0
        for other in range(last):
            leaving += flows[last, other]
        for one in range(last):
            flows[one, last] = share = flows[one, last] / leaving
            for other in range(last):
                flows[one, other] += share * flows[last, other]
    factors = np.empty(len(flows))
    for index in range(len(flows)):
        factors[index] = index == 0
        for other in range(index):
            factors[index] += factors[other] * flows[other, index]
    return factors
