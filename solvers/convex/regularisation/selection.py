"""Scores of held-out rows, and the choice of lambda by them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.convex.best_so_far import Solution
from solvers.convex.fitter import Fitter
from solvers.convex.regularisation import path
from solvers.convex.regularisation.grid import Span
from solvers.core import scoring
from solvers.core.model import Scorer
from solvers.core.results import HeldOut, PathPoint
from solvers.core.run import FOLDS, Work
from solvers.core.settings import Recipe, numeric
from solvers.matrix.arrays import Arrays, Features
from solvers.matrix.matrix import Matrix

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PART_ENTRIES = 2**22
_PATIENCE = 4  # points of the path


class HeldRows(NamedTuple):
    """Rows that had no part in a fit, nor in making its features."""

    features: Features
    rows: np.ndarray  # of those features
    labels: np.ndarray
    weights: np.ndarray

    def scored(self, scorer: Scorer) -> HeldOut:
        """Some rows at a time, as they may not all fit in memory."""
        features = self.features
        parts = threads.chunks(len(self.rows), 1 + _PART_ENTRIES * features.shape[0] // (features.size + 1))
        scores = np.vstack([scorer.scores(features[self.rows[part]]) for part in parts])
        return HeldOut(scores, self.labels, self.weights)


class Fold(NamedTuple):
    features: Matrix
    weights: np.ndarray  # 0 for the held rows
    held: HeldRows


# Another dataset's rows, or folds, each of which is made only where and when it is needed.
Validation = HeldRows | Sequence[Callable[[], Fold]]


def pooled(folds: Sequence[Arrays]) -> HeldOut:
    return HeldOut(*(np.concatenate([fold[name] for fold in folds]) for name in HeldOut._fields))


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


def choose_lambda(
    whole: Fitter, validation: Validation, fitter_for: Callable[[Matrix, np.ndarray], Fitter]
) -> Choice:
    """All rows and each fold go down the path together, until held-out rows show no more to be gained."""
    span, monitor = whole.span(), whole.monitor
    epsilon = max(numeric(whole.recipe.epsilon), _PATH_EPSILON)
    solutions = path.follow(whole, span.lambdas(), "path", epsilon)
    if isinstance(validation, HeldRows):
        return _best(whole, span, ((each, validation.scored(whole.scorer(each))) for each in solutions))

    def follow_fold(number: int) -> Iterator[Arrays]:
        fold = validation[number]()
        fitter = fitter_for(fold.features, fold.weights)
        for solution in path.follow(fitter, span.lambdas(), "validation", epsilon):
            yield fold.held.scored(fitter.scorer(solution))._asdict()

    work = Work(FOLDS, len(validation), span.points, follow_fold, lambda: monitor.time_left("path") > 0)
    with closing(monitor.share(work)) as rounds:
        return _best(whole, span, zip(solutions, map(pooled, rounds), strict=True))


def _best(whole: Fitter, span: Span, descent: Iterable[tuple[Solution, HeldOut]]) -> Choice:
    points: list[PathPoint] = []
    faults: list[tuple[float, float]] = []
    for solution, held in descent:
        out_of_time = whole.monitor.time_left("path") <= 0
        if out_of_time and points:
            break
        whole.monitor.publish(solution, "path")
        points.append(validated(whole.recipe, path_point(solution, whole.scorer(solution).nonzeros), held))
        faults.append(_fault(whole.recipe.metric, points[-1], held))
        if faults.index(min(faults)) == len(faults) - 1:
            chosen = solution, held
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
