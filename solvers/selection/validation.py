"""Scores of held-out rows, and the choice of lambda by them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solvers import scoring
from solvers.fitter import Fitter
from solvers.matrix import Matrix
from solvers.recipe import Recipe, numeric
from solvers.results import HeldOut, PathPoint
from solvers.selection import path
from solvers.standing import Solution

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PATIENCE = 4  # points of the path


class Split(NamedTuple):
    """Training features and weights, and rows that had no part in either. None means the final fit's."""

    features: Matrix | None
    weights: np.ndarray | None  # 0 for the held-out rows
    held_features: Matrix
    held_labels: np.ndarray
    held_weights: np.ndarray


class Validator:
    def __init__(self, whole: Fitter, splits: Sequence[Split]) -> None:
        self._splits = splits
        self.fitters = [
            whole
            if split.features is None or split.weights is None
            else Fitter(split.features, whole.labels, split.weights, whole.monitor)
            for split in splits
        ]

    def held_out(self, solutions: Sequence[Solution]) -> HeldOut:
        """From one solution for each of `fitters`."""
        scores = [
            split.held_features.times(fitter.unfold(solution.coef)) + solution.intercept
            for split, fitter, solution in zip(self._splits, self.fitters, solutions, strict=True)
        ]
        return HeldOut(
            np.vstack(scores),
            np.concatenate([split.held_labels for split in self._splits]),
            np.concatenate([split.held_weights for split in self._splits]),
        )


def path_point(recipe: Recipe, solution: Solution, coef: np.ndarray, held: HeldOut | None) -> PathPoint:
    """`coef` is the solution's weights, unfolded."""
    risk = error_rate = None
    if held is not None:
        risk = scoring.risk(recipe, held.scores, held.labels, held.weights)
        error_rate = float(np.average(scoring.decide(held.scores) != held.labels, weights=held.weights))
    nonzeros = int(np.count_nonzero(coef))
    return PathPoint(solution.lam, solution.risk, solution.complexity, nonzeros, risk, error_rate)


class Choice(NamedTuple):
    solution: Solution  # on all rows, to the path's accuracy
    held_out: HeldOut
    path: list[PathPoint]
    complete: bool  # or else time ran out


def choose_lambda(whole: Fitter, validator: Validator) -> Choice:
    """All splits go down the path together, until held-out rows show that nothing more is to be gained."""
    span, monitor = path.span(whole.problems), whole.monitor
    epsilon = max(numeric(whole.recipe.epsilon), _PATH_EPSILON)
    paths = {
        fitter: path.follow(fitter, span.lambdas(), "path" if fitter is whole else "validation", epsilon)
        for fitter in (whole, *validator.fitters)
    }
    points: list[PathPoint] = []
    faults: list[tuple[float, float]] = []
    for _ in range(path.POINTS):
        solutions = {fitter: next(own) for fitter, own in paths.items()}
        out_of_time = monitor.time_left("path") <= 0
        if out_of_time and points:
            break
        held = validator.held_out([solutions[fitter] for fitter in validator.fitters])
        monitor.publish(solutions[whole], "path")
        points.append(path_point(whole.recipe, solutions[whole], whole.unfold(solutions[whole].coef), held))
        faults.append(_fault(whole.recipe.metric, points[-1], held))
        if faults.index(min(faults)) == len(faults) - 1:
            chosen = solutions[whole], held
        if _is_exhausted(points, faults, span.light):
            break
    return Choice(*chosen, points, not out_of_time)


def _fault(metric: str, point: PathPoint, held: HeldOut) -> tuple[float, float]:
    """Less is better. The risk breaks ties."""
    risk = point.validation_risk or 0.0
    if metric == "auc":
        return 1.0 - (scoring.ranking(held.scores[:, 0], held.labels)[0] or 0.0), risk
    return (point.validation_error_rate or 0.0) if metric == "error_rate" else risk, risk


def _is_exhausted(points: list[PathPoint], faults: list[tuple[float, float]], light: float) -> bool:
    if len(points) <= _PATIENCE:
        return False
    risks, now, before = [risk for _, risk in faults], points[-1], points[-1 - _PATIENCE]
    passed = max(faults.index(min(faults)), risks.index(min(risks))) < len(points) - _PATIENCE
    overfits = passed and risks[-1] > 1.02 * min(risks)
    return overfits or (now.lam < light and now.risk > (1.0 - _PATH_EPSILON) * before.risk)
