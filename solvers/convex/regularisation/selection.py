"""Choosing lambda by held-out rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from solvers.convex.fitter import Fitter
from solvers.convex.grid import LambdaGrid
from solvers.convex.regularisation import path
from solvers.convex.solution import Solution
from solvers.core import metrics
from solvers.core.folds import HeldRows, TrainingSet, Validation, pooled
from solvers.core.results import HeldOut, PathPoint
from solvers.core.run import FOLDS, Run, Work
from solvers.core.settings import numeric
from solvers.matrix.arrays import Arrays

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PATIENCE = 4  # points of the path


class Choice(NamedTuple):
    solution: Solution  # on all rows, to the path's accuracy
    held_out: HeldOut
    path: list[PathPoint]
    complete: bool  # or else time ran out


def choose_lambda(
    whole: Fitter, validation: Validation, fitter_for: Callable[[TrainingSet, Run], Fitter], run: Run
) -> Choice:
    """All rows and each fold go down the path together, until held-out rows show no more to be gained."""
    grid, epsilon = whole.grid(), max(numeric(whole.settings.epsilon), _PATH_EPSILON)
    solutions = path.follow(whole, grid.lambdas(), run, epsilon)
    if isinstance(validation, HeldRows):
        return _best(whole, grid, ((each, validation.scored(whole.model(each))) for each in solutions), run)

    def follow_fold(number: int) -> Iterator[Arrays]:
        fold, fold_run = validation[number](), run.child("validation")
        fitter = fitter_for(fold.training, fold_run)
        for solution in path.follow(fitter, grid.lambdas(), fold_run, epsilon):
            yield fold.held.scored(fitter.model(solution))._asdict()

    with closing(run.map_rounds(Work(FOLDS, len(validation), grid.points, follow_fold))) as rounds:
        return _best(whole, grid, zip(solutions, map(pooled, rounds), strict=True), run)


def _best(whole: Fitter, grid: LambdaGrid, descent: Iterable[tuple[Solution, HeldOut]], run: Run) -> Choice:
    points: list[PathPoint] = []
    faults: list[tuple[float, float]] = []
    for solution, held in descent:
        in_time = run.in_time()
        if points and not in_time:
            break
        solution.report(run)
        model = whole.model(solution)
        points.append(solution.path_point(model.nonzeros).validated(model, held))
        faults.append(_fault(whole.settings.metric, points[-1], held))
        if faults.index(min(faults)) == len(faults) - 1:
            chosen = solution, held
        if _is_exhausted(points, faults, grid.light):
            break
    return Choice(*chosen, points, in_time)


def _fault(metric: str, point: PathPoint, held: HeldOut) -> tuple[float, float]:
    """Less is better. The risk breaks ties."""
    risk = point.validation_risk or 0.0
    if metric == "auc":
        return 1.0 - (metrics.ranking(held.scores[:, 0], held.labels)[0] or 0.0), risk
    return (point.validation_error_rate or 0.0) if metric == "error_rate" else risk, risk


def _is_exhausted(points: list[PathPoint], faults: list[tuple[float, float]], light: float) -> bool:
    if len(points) <= _PATIENCE:
        return False
    risks, now, before = [risk for _, risk in faults], points[-1], points[-1 - _PATIENCE]
    passed = max(faults.index(min(faults)), risks.index(min(risks))) < len(points) - _PATIENCE
    overfits = passed and risks[-1] > 1.02 * min(risks)
    return overfits or (now.lam < light and now.risk > (1.0 - _PATH_EPSILON) * before.risk)
