"""The standard errors of a logistic regression's weights, and of their differences."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskmin.solvers.convex.likelihood import Inverse, Likelihood, by_score, gram
from riskmin.solvers.matrix.arrays import dense

_COLLINEAR = 1e-9  # a pivot. It is above the information's own, so that a doubtful column is not "separated"


class Errors(NamedTuple):
    """Each is features' contrasts x scores' contrasts. An error means nothing where a flag is set."""

    values: np.ndarray
    is_collinear: np.ndarray
    is_undetermined: np.ndarray  # by that, or by separation
    is_in_one_cluster: np.ndarray


def standard_errors(
    likelihood: Likelihood,
    maximum: np.ndarray,
    of_features: np.ndarray,
    of_scores: np.ndarray,
    cases: np.ndarray | None,
    clusters: np.ndarray | None,
) -> Errors:
    """Of `of_features.T @ coef @ of_scores`.

    Without the rows' `cases`, their weights count cases, and the model is trusted. With them it is White's
    sandwich; or, with `clusters` numbered from 0 in rising order, Liang and Zeger's with Stata's correction.
    """
    of_features = np.vstack([of_features, np.zeros(of_features.shape[1])])  # the intercept has no part
    contrasts, probabilities = np.kron(of_scores, of_features), likelihood.limit(maximum)
    inverse = Inverse(likelihood.information(probabilities))
    solved, is_undetermined = inverse.times(contrasts), ~inverse.determines(contrasts)
    is_collinear = is_alone = np.zeros(of_features.shape[1], bool)
    if is_undetermined.any():
        design = likelihood.information(np.full((len(probabilities), 2), 0.5))
        is_collinear = ~Inverse(design, _COLLINEAR).determines(of_features)
    if cases is not None:
        residuals = likelihood.residuals(probabilities)
        if clusters is None:
            meat = _meat(likelihood, residuals / np.sqrt(cases)[:, None], np.arange(len(cases)))
        else:
            count, total = clusters[-1] + 1, float(cases.sum())
            correction = count / max(count - 1, 1) * (total - 1) / max(total - inverse.rank, 1)
            meat = correction * _meat(likelihood, residuals, clusters)
            is_alone = _in_one_cluster(likelihood, clusters) @ (of_features != 0)
        contrasts = meat @ solved
    errors, shape = np.sqrt((contrasts * solved).sum(axis=0).clip(0)), (of_scores.shape[1], -1)
    is_undetermined = is_undetermined.reshape(shape).T
    is_alone = is_alone[:, None] | (errors.reshape(shape).T == 0)
    return Errors(errors.reshape(shape).T, is_collinear[:, None] & is_undetermined, is_undetermined, is_alone)


def _meat(likelihood: Likelihood, residuals: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The sum of the outer squares of the clusters' slopes. A block's last cluster may go on in the next."""
    size = likelihood.width * residuals.shape[1]
    total, carried, last = np.zeros((size, size)), np.zeros(size), 0
    for some, block in likelihood.blocks(residuals.shape[1]):
        own = clusters[some] - last
        members = sparse.csr_array((np.ones(len(own)), (own, np.arange(len(own)))))
        sums = members @ by_score(block, residuals[some])
        first = carried + dense(sums[:1], np.float64)[0]
        if own[-1]:
            total += np.outer(first, first) + gram(sums[1:-1])
        carried, last = dense(sums[-1:], np.float64)[0] if own[-1] else first, last + own[-1]
    return total + np.outer(carried, carried)


def _in_one_cluster(likelihood: Likelihood, clusters: np.ndarray) -> np.ndarray:
    """By feature: whether only one cluster has other values than the usual. The fit then hides its noise."""
    ends, count = np.zeros((2, likelihood.width)), clusters[-1] + 1
    for some, block in likelihood.blocks():
        for end, ranks in zip(ends, (clusters[some] + 1.0, count - clusters[some] + 0.0), strict=True):
            np.maximum(
                end, dense(by_score(block != 0, ranks[:, None]).max(axis=0), np.float64).ravel(), out=end
            )
    return ends.sum(axis=0) <= count + 1
