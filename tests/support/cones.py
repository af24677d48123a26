"""`oracle.optimum` without cvxpy, which doubles the time, and with columns brought to one scale."""

import clarabel
import numpy as np
from scipy import sparse

from tests.support import oracle


def optimum(case, settings, bounded=()):
    """The columns are centred and scaled for Clarabel, and the weights are those of the columns as given."""
    features, signs = case.features[case.weights > 0].astype(float), case.signs[case.weights > 0]
    shares = case.weights[case.weights > 0] / case.weights.sum()
    centres = shares @ features * settings.intercept
    scales = np.maximum(np.abs(features - centres).max(axis=0), np.sqrt(settings.lam))
    design = np.c_[(features - centres) / scales, np.ones((len(signs), int(settings.intercept)))]
    (rows, count), ratio, is_softmax = (
        signs.shape,
        oracle.l1_share(settings),
        oracle.is_softmax(case, settings),
    )
    scores = np.kron(design, np.eye(count))
    if is_softmax:  # a loss is the log of a sum of exponentials of these leads
        leads = scores.reshape(rows, count, -1)
        leads, terms = (leads - leads[signs > 0][:, None]).reshape(scores.shape), count
    else:
        leads, terms, shares = -signs.reshape(-1, 1) * scores, 1, np.repeat(shares, count)
        if settings.loss == "logistic":
            leads, terms = np.kron(leads, [[0.0], [1.0]]), 2

    # The variables: weights and intercepts, the weights' sizes, the losses, and the exponentials.
    by_weight = np.repeat(1.0 / scales, count)
    sizes = [scores.shape[1], len(by_weight) * (ratio > 0), len(shares), len(leads) * (terms > 1)]
    weights, absolutes, losses, odds = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    leads, coef = np.pad(leads, ((0, 0), (0, sum(sizes[1:])))), weights[: len(by_weight)]
    linear, squares = shares @ losses, 2 * settings.lam * (1 - ratio) * by_weight**2 @ coef
    positive = [(coef[[*bounded]], 0.0)]  # each is a matrix and a constant, whose sum is at least 0
    if ratio:
        linear += settings.lam * ratio * by_weight @ absolutes
        positive += [(absolutes - coef, 0.0), (absolutes + coef, 0.0)]
    if terms > 1:
        positive.append((-odds.reshape(len(shares), terms, -1).sum(axis=1), 1.0))
    else:
        positive += [(losses - leads, -1.0), (losses, 0.0)]
    if settings.loss == "squared_hinge":
        linear, squares = linear - shares @ losses, squares + 2 * shares @ losses
    lines = [matrix for matrix, _ in positive]
    constants = [np.full(len(matrix), constant) for matrix, constant in positive]
    cones = [clarabel.NonnegativeConeT(sum(map(len, lines))), *[clarabel.ExponentialConeT()] * len(odds)]
    if terms > 1:
        lines.append(
            np.hstack([leads - np.repeat(losses, terms, 0), 0 * odds, odds]).reshape(-1, len(linear))
        )
        constants.append(np.tile([0.0, 1.0, 0.0], len(odds)))

    options = clarabel.DefaultSettings()
    options.verbose, options.max_threads = False, 1
    options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-10
    posed = sparse.diags_array(squares, format="csc"), linear, sparse.csc_array(-np.vstack(lines))
    found = np.array(clarabel.DefaultSolver(*posed, np.concatenate(constants), cones, options).solve().x)
    found = found[: sizes[0]].reshape(-1, count)
    coef = found[: len(scales)] / scales[:, None]
    coef[[*bounded]] = np.maximum(coef[[*bounded]], 0)
    return coef, (found[-1] - centres @ coef) * settings.intercept
