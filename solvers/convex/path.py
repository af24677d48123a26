"""The regularisation path: fits at falling lambdas, each started from the last two, as stages to judge."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.fitter import Fitter
from riskmin.solvers.convex.fitting import finished
from riskmin.solvers.convex.grid import POINTS
from riskmin.solvers.convex.settings import numeric
from riskmin.solvers.convex.solution import Solution, are_same_lambdas
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet
from riskmin.solvers.core.results import Fit, PathPoint, validation_cut_short
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.stages import Stage, Stages, Trail
from riskmin.solvers.matrix.arrays import Arrays

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PATIENCE = 4  # points of a full grid
_MANY_CASES = 4000  # held out. A rise of a tenth is then no chance, and further fits are costly
_WELL_PAST = 2.5  # the best lambda, over the present one


def follow(
    fitter: Fitter, lambdas: Sequence[float], run: Run, epsilon: float
) -> Iterator[tuple[Solution, Run]]:
    earlier: list[Solution] = []
    for done, lam in enumerate(lambdas, 1):
        own_run = run.labelled(at_lambda=lam, lambdas_left=len(lambdas) - done)
        earlier = [*earlier[-1:], fitter.at(own_run, lam, epsilon, earlier, is_rough=True)]
        yield earlier[-1], own_run


class _Weights(NamedTuple):
    """All that is needed of a stand-in's `Solution`, which would keep its rows in memory."""

    lam: float
    arrays: Callable[[], Arrays]

    def snapshot(self) -> Callable[[], Arrays]:
        return self.arrays


class Path(Stages):
    """A stage's state is its `Solution` or `_Weights`. Its figures are the first four of a `PathPoint`."""

    def __init__(self, data: TrainingSet, fitter_for: Callable[[TrainingSet, Run], Fitter], run: Run) -> None:
        self._fitter_for, self._job = fitter_for, run
        self._whole = self._leader = whole = fitter_for(data, run)
        self.takes_stand_in = whole.takes_any_start
        self.settings, self.run = whole.settings, run.trial("path").within("path")
        self._grid = whole.grid()
        self._lambdas = self._grid.lambdas()
        self.count = len(self._lambdas)
        self._default = whole.settings.strength(float(data.weights.sum()))
        self._patience = min(_PATIENCE, math.ceil(_PATIENCE * self._grid.points / POINTS))
        self._latest: list[Solution] = []  # the leader's, finished or not

    def stand_in(self, rows: TrainingSet) -> None:
        self._leader = self._fitter_for(rows, self.run)

    def of_all_rows(self, held: HeldRows | None, run: Run, first: int) -> Iterator[Stage]:
        for solution, own_run in self._follow(self._leader, run, first):
            self._latest = [solution]
            model = self._leader.model(_in_time(solution))
            solution.report(own_run)
            with threads.checked_by(run.insist):
                scored = held.to_pool(model) if held else None
            state = solution if self._leader is self._whole else _Weights(solution.lam, solution.snapshot())
            yield Stage(state, solution.path_point(model.nonzeros)[:4], model, scored)

    def of_fold(self, fold: Fold, run: Run, first: int) -> Iterator[Arrays]:
        with threads.checked_by(run.insist):
            fitter = self._fitter_for(fold.training, run)
        solutions = self._follow(fitter, run, first)
        for _ in range(first, self.count):
            with threads.checked_by(run.insist):
                scored = fold.held.to_pool(fitter.model(_in_time(next(solutions)[0])))
            yield scored

    def _follow(self, fitter: Fitter, run: Run, first: int) -> Iterator[tuple[Solution, Run]]:
        return follow(
            fitter, self._lambdas[first:], run, max(numeric(self._whole.settings.epsilon), _PATH_EPSILON)
        )

    def is_exhausted(self, trail: Trail) -> bool:
        points, losses, light = _points(trail), trail.losses, self._grid.light
        if len(points) <= _PATIENCE:
            return False
        risks, now, before = [loss.limited_risk for loss in losses], points[-1], points[-1 - self._patience]
        by_metric, by_errors = trail.leaders
        best = max(by_metric, risks.index(min(risks)), by_errors * losses[by_errors].is_wild)
        misleading = losses[-1].is_wild and now.lam > light
        is_steep = losses[-1].cases >= _MANY_CASES and risks[-1] > 1.1 * min(risks)
        patience = min(self._patience, 2) if is_steep else self._patience
        overfits = best < len(points) - patience and risks[-1] > 1.02 * min(risks) and not misleading
        # Above the light lambda, a column of a small scale may still be waiting for its turn.
        # And while the training risk falls ever faster, so may a difference between like columns.
        is_slowing = points[-2].risk - now.risk < points[-3].risk - points[-2].risk
        is_past = is_slowing and points[best].lam > _WELL_PAST * now.lam
        is_spent = is_past or now.risk > (1.0 - _PATH_EPSILON) * before.risk
        return overfits or (now.lam < light and is_spent)

    def can_end(self, trail: Trail) -> bool:
        """The first lambdas of a path give a model that has learnt next to nothing."""
        risks = [loss.limited_risk for loss in trail.losses]
        has_levelled_off = len(risks) > _PATIENCE and risks[-2] - risks[-1] < 0.01 * (risks[0] - risks[-2])
        return has_levelled_off or trail.winner(self.settings.metric).stage.state.lam <= self._default

    def finish(self, best: Stage | None, trail: Trail, is_over: bool) -> Fit:
        lam, start = (best.state.lam, [best.state]) if best else (self._default, self._latest)
        if self._leader is not self._whole:
            self._leader, self._latest = self._whole, []  # whose memory the last fit can then have
            start = [own for each in start if (own := _restored(self._whole, lam, each.snapshot()()))]
        solution = self._whole.at(self._job.without_helpers(), lam, earlier=start)
        fit = finished(self._whole, solution, _points(trail), self._job)
        if is_over:
            return fit
        if best:
            return fit.with_warning(validation_cut_short("lambda is the best of those that were tried"))
        return fit.with_warning(
            validation_cut_short(f"lambda is {lam:.3g}, as for C = 1, and no fold was fitted at it")
        )

    def snapshot(self, stage: Stage) -> Callable[[], Arrays]:
        return stage.state.snapshot()

    def began_with(self, figures: np.ndarray) -> bool:
        return are_same_lambdas(figures[:, 0], self._lambdas[: len(figures)])

    def restored(self, figures: tuple[float, ...], snapshot: Arrays) -> Stage | None:
        solution = _restored(self._leader, figures[0], snapshot)
        return Stage(solution, figures) if solution else None


def _restored(fitter: Fitter, lam: float, snapshot: Arrays) -> Solution | None:
    solution = fitter.unsolved(lam, fitter.settings.epsilon)
    if not solution.can_restore(snapshot):
        return None
    solution.restore(snapshot)
    return solution


def _in_time(solution: Solution) -> Solution:
    if solution.stop_reason == "max_seconds":
        raise OutOfTime
    return solution


def _points(trail: Trail) -> list[PathPoint]:
    return [
        PathPoint(lam, risk, complexity, int(nonzeros), loss.risk, loss.error_rate)
        for (lam, risk, complexity, nonzeros), loss in zip(trail.figures, trail.losses, strict=True)
    ]
