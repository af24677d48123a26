"""Learning all that is fixed before the convex fit: the terms, their shapes, and each shape's scale.

It alternates between a rough fit, and the variances that the evidence at that fit supports.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.lbfgs import lbfgs
from riskmin.solvers.convex.methods.tools import hessian
from riskmin.solvers.convex.primal_fitter import problems_of
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.additive import evidence, knots, shapes
from riskmin.solvers.families.additive.design import Design
from riskmin.solvers.families.additive.evidence import Evidence
from riskmin.solvers.families.additive.knobs import K
from riskmin.solvers.families.additive.pairs import PairSearch
from riskmin.solvers.families.additive.shapes import PAIR, Shapes
from riskmin.solvers.families.additive.terms import Locator, Terms
from riskmin.solvers.matrix.matrix import Matrix

_MOST_STEPS = 30  # of a rough fit


class Structure(NamedTuple):
    terms: Terms
    design: Design  # scaled so that the evidence speaks for C = 1
    coef: np.ndarray  # near the optimum there
    intercept: np.ndarray


def learn(data: TrainingSet, settings: ConvexSettings, run: Run) -> Structure:
    learner = _Learner(data, settings, run)
    for round in range(K.rounds):
        if round and not run.in_time():
            break
        point = learner.fit()
        learner.weigh(point)
        if round in K.pair_rounds:
            learner.add_pairs(point, K.pair_rounds.index(round))
    return learner.structure()


class _Learner:
    """Arrays by shape have those of all terms, end to end."""

    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        self._data, self._settings, self._run = data, settings, run
        self._shares = data.weights / data.weights.sum()
        # Unequal weights make the rows worth less (Kish, 1965).
        self._cases = 1.0 / (self._shares**2 / np.maximum(data.cases, 1)).sum()
        (problem,) = problems_of(data, replace(settings, lam=0.5 / self._cases, C=None))
        self._problem, self._random = problem, np.random.default_rng(settings.seed)
        found = list(knots.axes(data, settings.named.values()))
        found = found or [(Axis(0, np.zeros(1), False),) * 2]  # a model needs one weight, if only of nothing
        self._coarse = {coarse.feature: coarse for _, coarse in found}
        self._search: PairSearch | None = None
        self._pair_prior = np.zeros(0)

        self._terms: list[tuple[Axis, ...]] = [(fine,) for fine, _ in found]
        terms = Terms.of(self._terms)
        self._hats = Locator(terms).hats(data.features.values, data.weights > 0)
        self._shapes: list[Shapes] = []
        for (axis,), masses in zip(self._terms, terms.tables(self._shares @ self._hats), strict=True):
            threads.check()
            self._shapes.append(shapes.of_axis(axis, masses))
        self._lay_out()
        self._variances = K.start / (len(found) + 4) * self._smoothness**2
        self._precisions = np.full(len(self._variances), self._cases / 4)
        self._coef = np.zeros((len(self._variances), problem.loss.score_count))
        self._intercept: np.ndarray | None = None

    def _lay_out(self) -> None:
        self._all = Design(Matrix(self._hats), _block_diagonal([each.values for each in self._shapes]))
        self._smoothness = np.concatenate([each.smoothness for each in self._shapes])
        kinds = np.concatenate([each.kinds for each in self._shapes])
        self._owners = np.repeat(np.arange(len(self._shapes)), [len(each.kinds) for each in self._shapes])
        is_first = np.r_[True, (np.diff(kinds) != 0) | (np.diff(self._owners) != 0)]
        self._starts, self._groups = np.flatnonzero(is_first), is_first.cumsum() - 1
        self._kinds, self._rivals = kinds[self._starts], evidence.rival_variances(self._smoothness)

    def _scaled(self, factor: float = 1.0) -> tuple[np.ndarray, np.ndarray, Design]:
        """The shapes that the data could move, their scales, and the design of those."""
        freedom = self._variances * self._precisions
        kept = np.flatnonzero(freedom >= min(K.prune, freedom.max()))
        scales, own = factor * np.sqrt(self._variances[kept]), self._all.shapes[kept]
        own.data *= np.repeat(scales, np.diff(own.indptr))
        return kept, scales[:, None], Design(self._all.hats, own)

    def fit(self) -> Point:
        self._kept, scales, design = self._scaled()
        problem = replace(self._problem, features=design)
        is_first = self._intercept is None
        point = (
            problem.origin()
            if is_first
            else problem.with_gradient_at(self._coef[self._kept] / scales, self._intercept)
        )
        budget = Budget(self._run, K.eps, _MOST_STEPS, self._settings.seed, is_rough=True)
        for point, _, _, guess in lbfgs(point, budget):  # noqa: B020
            if guess is not None and guess < K.eps * point.objective:
                break
        K.steps = getattr(K, "steps", 0) + budget.epochs
        self._coef = np.zeros(self._coef.shape)
        self._coef[self._kept], self._intercept = point.coef * scales, point.intercept
        return point

    def weigh(self, point: Point) -> None:
        whole = Point(replace(point.problem, features=self._all), self._coef, point.intercept, point.scores)
        unpenalised = replace(
            whole, problem=replace(whole.problem, penalty=replace(point.problem.penalty, lam=0.0))
        )
        unpenalised.__dict__.update(_evaluated=point._evaluated, hessians=point.hessians)
        precision = self._cases * unpenalised.hessian_diagonal
        if K.joint:
            columns, block = hessian.leading(
                point.of(replace(point.problem, penalty=unpenalised.problem.penalty)), self._random
            )
            block *= self._cases
            own = np.diag(block).copy()
            block[np.diag_indices(len(block))] += 1.0
            root = linalg.cholesky(block, lower=True, overwrite_a=True)
            left = np.square(linalg.lapack.dtrtri(root, lower=True)[0]).sum(axis=0)
            precision[self._kept[columns]] *= (np.clip((1.0 / left - 1.0) / own, 1e-6, 1.0) ** K.joint)[
                :, None
            ]
        found = self._evidence(-self._cases * unpenalised.risk_gradient, precision, self._coef)
        factors = evidence.log_factors(found, self._rivals, self._starts)
        for kind in np.unique(self._kinds):
            own = self._kinds == kind
            factors[own] += self._pair_prior if kind == PAIR else evidence.prior(factors[own], kind)
        supported = evidence.variances(found, self._rivals, special.softmax(factors, axis=1)[self._groups])
        self._variances = supported ** (1 - K.damp) * self._variances**K.damp
        self._precisions = self._cases * unpenalised.hessian_diagonal.mean(axis=1)
        self._factors = factors

    def _evidence(self, slope: np.ndarray, precision: np.ndarray, coef: np.ndarray) -> Evidence:
        scores = coef.shape[1]
        precision = precision * (scores / (scores - 1) if scores > 1 else 1)
        return Evidence(slope + precision * coef, precision)

    def add_pairs(self, point: Point, turn: int) -> None:
        options, named = self._settings.options, self._settings.named
        listed = {frozenset(named[name] for name in pair) for pair in options.listed_pairs}
        count = K.most_pairs if options.pairs == "auto" else len(listed) or options.pairs
        if self._search is None:
            strengths = np.bincount(self._owners, self._variances * self._precisions, len(self._coarse))
            ranked = np.array([*self._coarse])[np.argsort(-strengths, kind="stable")].tolist()
            barred = {named[name] for name in options.monotone or ()}
            chosen = (
                {*self._coarse} & set().union(*listed)
                if listed
                else [each for each in ranked if each not in barred][: K.columns]
            )
            if not count or len(chosen) < 2:
                return
            self._search = PairSearch(
                self._data.features.values, self._shares, [self._coarse[at] for at in sorted(chosen)]
            )
            self._paired: list[int] = []
        search, scores = self._search, self._coef.shape[1]
        slopes = (self._cases * self._shares)[:, None] * point.residuals
        curvatures = self._cases * point.hessians.diagonal * (scores / (scores - 1) if scores > 1 else 1)
        factors = search.log_factors(slopes, curvatures)
        factors[self._paired] = (
            self._factors[self._kinds == PAIR] - (self._pair_prior if self._paired else 0)
            if self._paired
            else 0
        )
        self._pair_prior = evidence.prior(factors, PAIR)
        posterior = special.softmax(factors + self._pair_prior, axis=1)
        gains = (posterior * factors).sum(axis=1)
        gains[self._paired] = -math.inf
        if listed:
            gains[
                [{search.axes[each].feature for each in pair} not in listed for pair in search.pairs]
            ] = -math.inf
        most = (count - len(self._paired)) // (len(K.pair_rounds) - turn)
        least = K.least_gain if options.pairs == "auto" else -math.inf
        best = [at for at in np.argsort(-gains, kind="stable")[:most].tolist() if gains[at] > least]
        if not best:
            return
        self._paired += best
        terms = [tuple(search.axes[each] for each in search.pairs[at]) for at in best]
        added = [shapes.of_pair(*(search.shapes[each] for each in search.pairs[at])) for at in best]
        hats = Locator(Terms.of(terms)).hats(self._data.features.values, self._shares > 0)
        self._hats = sparse.hstack([self._hats, hats], format="csr")
        self._terms, self._shapes, old = self._terms + terms, self._shapes + added, len(self._variances)
        self._lay_out()
        precisions = self._all.rmatvec(curvatures.mean(axis=1, keepdims=True), squared=True)[old:]
        by_shape = np.repeat(posterior[best], [len(each.kinds) for each in added], axis=0)
        variances = evidence.variances(Evidence(precisions, precisions), self._rivals[old:], by_shape)
        self._variances = np.r_[self._variances, variances]
        self._precisions = np.r_[self._precisions, precisions[:, 0]]
        self._coef = np.vstack([self._coef, np.zeros((len(variances), scores))])

    def structure(self) -> Structure:
        kept, scales, design = self._scaled(math.sqrt(self._cases / self._data.weights.sum()))
        assert self._intercept is not None
        return Structure(Terms.of(self._terms), design, self._coef[kept] / scales, self._intercept)


def _block_diagonal(blocks: list[np.ndarray | sparse.csr_array]) -> sparse.csr_array:
    """Many times as quick as scipy's, for many small blocks."""
    values, columns, lengths, width = [], [], [], 0
    for block in blocks:
        if isinstance(block, np.ndarray):
            values.append(block.ravel())
            columns.append(np.tile(np.arange(width, width + block.shape[1], dtype=np.int32), len(block)))
            lengths.append(np.full(len(block), block.shape[1]))
        else:
            values.append(block.data)
            columns.append(block.indices + width)
            lengths.append(np.diff(block.indptr))
        width += block.shape[1]
    ends = np.concatenate([[0], *lengths]).cumsum(dtype=np.int32)
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), ends), (len(ends) - 1, width))
