"""Objectives and minima worked out without riskmin: by numpy, and by Clarabel."""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import special


class Case(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @property
    def classes(self):
        return int(self.labels.max()) + 1

    @property
    def signs(self):
        is_class = self.labels[:, None] == np.arange(self.classes)
        return np.where(is_class[:, 1:] if self.classes == 2 else is_class, 1.0, -1.0)


def random_case(seed, rows=40, width=6, classes=2, weighted=False, density=1.0, shift=0.0):
    random = np.random.default_rng(seed)
    features = (random.normal(size=(rows, width)) + shift) * (random.random((rows, width)) < density)
    signal = (features - features.mean(axis=0)) @ random.normal(size=(width, classes))
    labels = (signal + random.normal(size=classes) + random.gumbel(size=(rows, classes))).argmax(axis=1)
    labels[:classes] = np.arange(classes)
    weights = random.integers(0, 4, rows) * random.uniform(0.5, 2, rows) if weighted else np.ones(rows)
    weights[:classes] = 1.0
    return Case(features, labels, weights)


def is_softmax(case, settings):
    return case.classes > 2 and settings.loss == "logistic" and settings.multiclass in ("auto", "softmax")


def l1_share(settings):
    return {"l1": 1.0, "l2": 0.0, "none": 0.0}.get(settings.penalty, settings.l1_ratio or 0.5)


def objective(case, settings, coef, intercept):
    scores = case.features @ coef + intercept
    margins = case.signs * scores
    if is_softmax(case, settings):
        losses = np.logaddexp.reduce(scores - scores[case.signs > 0][:, None], axis=1)
    elif settings.loss == "logistic":
        losses = np.logaddexp(0, -margins).sum(axis=1)
    elif settings.loss == "sigmoid":
        losses = special.expit(-margins).sum(axis=1)
    else:
        losses = (np.maximum(1 - margins, 0) ** (1 if settings.loss == "hinge" else 2)).sum(axis=1)
    ratio = l1_share(settings)
    complexity = {
        "exp_square": (1 - np.exp(-(coef**2))).sum(),
        "l_half": np.sqrt(np.abs(coef)).sum(),
        "l0": np.count_nonzero(coef.any(axis=1) if is_softmax(case, settings) else coef),
    }.get(settings.penalty, ratio * np.abs(coef).sum() + (1 - ratio) * (coef**2).sum())
    return np.average(losses, weights=case.weights) + settings.lam * complexity


def minimum(case, settings):
    """The objective at Clarabel's solution. However rough that is, no true bound can exceed it."""
    return objective(case, settings, *optimum(case, settings))


def optimum(case, settings, bounded=()):
    """Clarabel's coef and intercept. The weights whose numbers are in `bounded` may not be negative."""
    signs = case.signs
    coef = cp.Variable((case.features.shape[1], signs.shape[1]))
    intercept = cp.Variable((1, signs.shape[1]))
    scores = case.features @ coef + np.full((len(signs), 1), float(settings.intercept)) @ intercept
    margins = cp.multiply(signs, scores)
    if is_softmax(case, settings):
        losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(signs > 0, scores), axis=1)
    elif settings.loss == "logistic":
        losses = cp.sum(cp.logistic(-margins), axis=1)
    else:
        losses = cp.sum(cp.pos(1 - margins) ** (1 if settings.loss == "hinge" else 2), axis=1)
    ratio = l1_share(settings)
    complexity = ratio * cp.sum(cp.abs(coef)) + (1 - ratio) * cp.sum_squares(coef)
    goal = cp.Minimize(case.weights / case.weights.sum() @ losses + settings.lam * complexity)
    problem = cp.Problem(goal, [coef[bounded] >= 0] if len(bounded) else [])
    with warnings.catch_warnings(action="ignore"):
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10, accept_unknown=True)
    found = coef.value + 0.0
    found[[*bounded]] = np.maximum(found[[*bounded]], 0)
    return found, intercept.value[0] * settings.intercept
