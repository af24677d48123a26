"""Learning all that is fixed before the convex fit: the terms, their shapes, and each shape's scale.

It alternates between a rough fit, and the variances that the evidence at that fit supports.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.lbfgs import lbfgs
from riskmin.solvers.convex.primal_fitter import problems_of
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.additive import evidence, knots, pairs
from riskmin.solvers.families.additive.basis import Basis
from riskmin.solvers.families.additive.design import Design
from riskmin.solvers.families.additive.evidence import Grid, Likelihood
from riskmin.solvers.families.additive.shapes import PAIR
from riskmin.solvers.families.additive.terms import Terms
from riskmin.solvers.objective.penalties import Penalty

_ROUNDS, _ROUNDS_BEFORE_PAIRS = 6, 2
_DAMPING = 0.5  # all variances move at once, and those of correlated columns would swing
_ROUGH, _MOST_PASSES = 3e-3, 30
_LEAST_FREEDOM = 0.005  # a weight's variance over that of its noise. With less, it would stay near 0
_MOST_DESIGN_EFFECT = 8.0  # a column that varies within the groups loses nothing by them
_FIRST_VARIANCE = 4.0  # of the score


class Structure(NamedTuple):
    terms: Terms
    design: Design  # scaled so that the evidence speaks for C = 1


def learn(data: TrainingSet, settings: ConvexSettings, run: Run) -> Structure:
    learner = _Learner(data, settings, run)
    for done in range(1, _ROUNDS + 1):
        point = learner.fit()
        learner.weigh(point)
        is_last = not run.in_time()
        if done == _ROUNDS_BEFORE_PAIRS or (
            is_last and done < _ROUNDS_BEFORE_PAIRS and settings.options.listed_pairs
        ):
            learner.add_pairs(point)
        if is_last:
            break
    return learner.structure()


def _worth(data: TrainingSet) -> float:
    """In independent cases. Unequal weights lower it, as do groups whose labels are alike (Kish, 1965)."""
    cases, shares = data.cases, data.weights / data.weights.sum()
    of_groups = Split(data.split.units).evidence(data.labels == data.shares.argmax(), data.labels, cases).size
    effect = min(cases.sum() / of_groups, _MOST_DESIGN_EFFECT)
    return float(1.0 / np.sum(shares**2 / np.maximum(cases, 1)) / effect)


class _Learner:
    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        self._data, self._settings, self._run = data, settings, run
        self._cases = _worth(data)
        (self._problem,) = problems_of(data, replace(settings, lam=0.5 / self._cases, C=None))
        fine, self._coarse = knots.axes(data, settings.named.values())
        self._basis, self._grid = Basis.of_curves(data, fine), Grid(self._cases, len(fine))
        self._random = np.random.default_rng(settings.seed)
        self._priors: dict[int, np.ndarray] = {}  # of the kinds whose prior is not learnt in each round

        # By shape:
        self._variances = _FIRST_VARIANCE / (len(fine) + 4) * self._basis.smoothness**2
        self._curvatures = np.full(len(self._variances), self._cases / 4)
        self._coef = np.zeros((len(self._variances), self._problem.loss.score_count))
        self._intercept = self._problem.origin().intercept

    def fit(self) -> Point:
        """Its weights are in units of their prior deviations."""
        kept, scales = self._kept()
        problem = replace(self._problem, features=self._basis.scaled(kept, scales))
        point = problem.with_gradient_at(self._coef[kept] / scales[:, None], self._intercept)
        for step in lbfgs(point, Budget(self._run, _ROUGH, _MOST_PASSES, self._settings.seed, is_rough=True)):
            point = step.point
            if step.guess is not None and step.guess < _ROUGH * point.objective:
                break
        self._coef, self._intercept = np.zeros(self._coef.shape), point.intercept
        self._coef[kept] = point.coef * scales[:, None]
        return point

    def weigh(self, point: Point) -> None:
        basis, bare = self._basis, replace(point.problem, penalty=Penalty(0.0))
        whole = replace(point, problem=replace(bare, features=basis.design), coef=self._coef)
        curvatures = self._cases * whole.hessian_diagonal
        own = curvatures.copy()
        own[self._kept()[0]] *= evidence.own_shares(point.of(bare), self._cases, self._random)[:, None]
        found = Likelihood.at(self._coef, self._cases * whole.risk_gradient, own)
        rivals = self._grid.variances(basis.smoothness)
        logs = evidence.log_factors(found, rivals, basis.starts)
        for kind in np.unique(basis.kinds).tolist():
            groups = basis.kinds == kind
            logs[groups] += (
                self._priors[kind] if kind in self._priors else self._grid.log_prior(logs[groups], kind)
            )
        supported = evidence.supported(found.precision, rivals, special.softmax(logs, axis=1)[basis.groups])
        self._variances = self._variances**_DAMPING * supported ** (1 - _DAMPING)
        self._curvatures = curvatures.mean(axis=1)

    def add_pairs(self, point: Point) -> None:
        strengths = np.bincount(self._basis.owners, self._variances * self._curvatures)
        axes = [self._coarse[at] for at in np.argsort(-strengths, kind="stable")]
        if not (found := pairs.choose(self._data, self._settings, axes, point, self._cases, self._grid)):
            return
        added, self._priors[PAIR] = slice(len(self._variances), None), found.log_prior
        self._basis = basis = self._basis.followed_by(self._data, found.terms, found.shapes)
        curvatures = self._cases * basis.design.rmatvec(point.hessians.diagonal, squared=True)[added]
        posteriors = found.posteriors[basis.owners[added] - len(axes)]
        variances = evidence.supported(curvatures, self._grid.variances(basis.smoothness[added]), posteriors)
        self._variances = np.append(self._variances, variances)
        self._curvatures = np.append(self._curvatures, curvatures.mean(axis=1))
        self._coef = np.vstack([self._coef, np.zeros(curvatures.shape)])

    def structure(self) -> Structure:
        kept, scales = self._kept()
        to_weights = math.sqrt(self._cases / self._data.weights.sum())
        return Structure(Terms.of(self._basis.terms), self._basis.scaled(kept, to_weights * scales))

    def _kept(self) -> tuple[np.ndarray, np.ndarray]:
        """The shapes that the data could move, and their prior deviations. There is at least one."""
        freedom = self._variances * self._curvatures
        kept = np.flatnonzero(freedom >= min(_LEAST_FREEDOM, freedom.max()))
        return kept, np.sqrt(self._variances[kept])
