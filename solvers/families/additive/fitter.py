"""The convex fit of an additive model, once its structure is fixed."""

from dataclasses import replace

import numpy as np

from riskmin.solvers.convex.grid import LambdaGrid
from riskmin.solvers.convex.primal_fitter import PrimalFitter
from riskmin.solvers.convex.problem import Problem
from riskmin.solvers.convex.registry import SOLVERS, Solver
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.additive import monotone, structure
from riskmin.solvers.families.additive.design import Design
from riskmin.solvers.families.additive.model import AdditiveModel
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.objective.penalties import BoundedRidge

_STRUCTURE_SHARE = 0.3  # of the time that is left


class AdditiveFitter(PrimalFitter):
    solvers = SOLVERS | {"projected_bfgs": Solver("projected_bfgs:projected_bfgs", ("logistic",), ("l2",))}

    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        found = structure.learn(data, settings, run.child(seconds=_STRUCTURE_SHARE * run.time_left))
        self.terms, self.design, self._width = found.terms, found.design, data.features.width
        self._usual = 0.5 / float(data.weights.sum())
        self._masses = self.design.hats.rmatvec((data.weights / data.weights.sum())[:, None])[:, 0]
        bounded = np.zeros(self.design.width, bool)
        ways = settings.options.monotone or {}
        if directions := {settings.named[name]: way for name, way in ways.items()}:
            shapes, bounded = monotone.restricted(self.terms, self.design.shapes, self._masses, directions)
            self.design = Design(self.design.hats, shapes)
        super().__init__(data._replace(features=self.design), settings, run)
        if bounded.any():
            self.problems = [
                replace(each, penalty=BoundedRidge(each.penalty.lam, bounded)) for each in self.problems
            ]

    def grid(self) -> LambdaGrid:
        """Around C = 1, which the evidence chose. That is least sure near separation."""
        return LambdaGrid(8 * self._usual, self._usual, self._usual / 16, points=8)

    def choose_solver(self, problem: Problem, epsilon: Epsilon, is_rough: bool = False) -> tuple[str, str]:
        if isinstance(problem.penalty, BoundedRidge):
            return "projected_bfgs", "A monotone curve is a sum of ramps, whose weights may not be negative."
        return "lbfgs", "A row touches few knots, so a pass is cheap, and few weights need their Hessian."

    def model(self, solution: Solution) -> AdditiveModel:
        values = np.ascontiguousarray(self.design.at_places(self.coef(solution)))
        return AdditiveModel(self.scoring, self.terms, values, solution.intercept, self._spreads(values))

    def proof(self, solution: Solution) -> Arrays:
        shapes, penalty = self.design.shapes, solution.problem.penalty
        own = {"shape_starts": shapes.indptr, "shape_places": shapes.indices, "shape_values": shapes.data}
        own |= {"bounded": penalty.bounded} if isinstance(penalty, BoundedRidge) else {}
        return super().proof(solution) | own | {"coef": self.coef(solution)}

    def warnings(self, solution: Solution) -> list[Notice]:
        """Of what the spec names, and the model lacks."""
        options, named = self.settings.options, self.settings.named
        effects = self.model(solution).effects()[0] if named else []
        tables = {frozenset(axis.feature for axis in axes): table for axes, table in effects}

        def table_of(*names: str) -> np.ndarray | None:
            return tables.get(frozenset(named[name] for name in names))

        notices = []
        if lacking := [pair for pair in options.listed_pairs if table_of(*pair) is None]:
            message = f"additive.pairs: {lacking} got no table, since one column is the same in every row."
            notices.append(Notice("pair_left_out", message))
        curves = {name: table_of(name) for name in options.monotone or ()}
        if flat := [name for name, curve in curves.items() if curve is None or not np.ptp(curve[:-1])]:
            message = (
                f"additive.monotone: {flat} got a flat curve, as the rows do not go the way that was given. "
                "With 1, the second of the model's classes grows likelier, whichever is positive."
            )
            notices.append(Notice("flat_curve", message))
        return notices

    def _spreads(self, values: np.ndarray) -> np.ndarray:
        """A pair's is shared equally between its two features."""
        starts, weighted = self.terms.offsets()[:-1], self._masses[:, None] * values
        variances = np.add.reduceat(weighted * values, starts) - np.add.reduceat(weighted, starts) ** 2
        deviations = np.sqrt(np.maximum(variances.sum(axis=1), 0.0))
        totals = np.bincount(self.terms.features, np.repeat(deviations, 2), self._width)
        return totals / (totals.sum() or 1.0)
