"""Scores of held-out rows, and the choice of lambda by them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from solvers import scoring, threads
from solvers.fitter import Fitter
from solvers.matrix import Features, Matrix
from solvers.recipe import Recipe, numeric
from solvers.results import HeldOut, PathPoint
from solvers.scorer import Scorer
from solvers.selection import path
from solvers.standing import Solution

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PART_ENTRIES = 2**22
_PATIENCE = 4  # points of the path


class Split(NamedTuple):
    """Training features and weights, and rows that had no part in either."""

    features: Matrix
    weights: np.ndarray | None  # 0 for the held-out rows; None if those are another dataset's
    held_features: Features
    held_rows: np.ndarray  # of those features
    held_labels: np.ndarray
    held_weights: np.ndarray

    def scores(self, scorer: Scorer) -> np.ndarray:
        """Some rows at a time, as they may not all fit in memory."""
        features = self.held_features
        parts = threads.chunks(
            len(self.held_rows), 1 + _PART_ENTRIES * features.shape[0] // (features.size + 1)
        )
        return np.vstack([scorer.scores(features[self.held_rows[part]]) for part in parts])


def held_out(splits: Sequence[Split], scorers: Iterable[Scorer]) -> HeldOut:
    """From one model for each split."""
    return HeldOut(
        np.vstack([split.scores(scorer) for split, scorer in zip(splits, scorers, strict=True)]),
        np.concatenate([split.held_labels for split in splits]),
        np.concatenate([split.held_weights for split in splits]),
    )


class Validator:
    def __init__(
        self, whole: Fitter, splits: Sequence[Split], make: Callable[[Matrix, np.ndarray], Fitter]
    ) -> None:
        self._splits = splits
        self.fitters = [
            whole if split.weights is None else make(split.features, split.weights) for split in splits
        ]

    def held_out(self, solutions: Sequence[Solution]) -> HeldOut:
        """From one solution for each of `fitters`."""
        pairs = zip(self.fitters, solutions, strict=True)
        return held_out(self._splits, (fitter.scorer(solution) for fitter, solution in pairs))


def path_point(solution: Solution, nonzeros: int) -> PathPoint:
    return PathPoint(solution.lam, solution.risk, solution.complexity, nonzeros, None, None)


def validated(recipe: Recipe, point: PathPoint, held: HeldOut) -> PathPoint:
    return point._replace(
        validation_risk=scoring.risk(recipe, held.scores, held.labels, held.weights),
        validation_error_rate=float(
            np.average(scoring.decide(recipe, held.scores) != held.labels, weights=held.weights)
        ),
    )


class Choice(NamedTuple):
    solution: Solution  # on all rows, to the path's accuracy
    held_out: HeldOut
    path: list[PathPoint]
    complete: bool  # or else time ran out


def choose_lambda(whole: Fitter, validator: Validator) -> Choice:
    """All splits go down the path together, until held-out rows show that nothing more is to be gained."""
    span, monitor = whole.span(), whole.monitor
    epsilon = max(numeric(whole.recipe.epsilon), _PATH_EPSILON)
    paths = {
        fitter: path.follow(fitter, span.lambdas(), "path" if fitter is whole else "validation", epsilon)
        for fitter in (whole, *validator.fitters)
    }
    points: list[PathPoint] = []
    faults: list[tuple[float, float]] = []
    for _ in range(span.points):
        solutions = {fitter: next(own) for fitter, own in paths.items()}
        out_of_time = monitor.time_left("path") <= 0
        if out_of_time and points:
            break
        held = validator.held_out([solutions[fitter] for fitter in validator.fitters])
        monitor.publish(solutions[whole], "path")
        point = path_point(solutions[whole], whole.scorer(solutions[whole]).nonzeros)
        points.append(validated(whole.recipe, point, held))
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
