"""A job as the numerics see it: the one way to stop, to report progress, to hand out work and to keep it."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from riskmin.solvers.compute import clock
from riskmin.solvers.core.checkpoint import Checkpoint
from riskmin.solvers.core.errors import Cancelled, OutOfTime
from riskmin.solvers.matrix.arrays import Arrays

Phase = Literal[
    "compile", "prepare", "encode", "path", "validation", "search", "support", "tried", "dropped", "fit"
]

_TRIAL_SHARE = 0.5  # of the time left; the rest is kept for the final fit
_FREE_REPORTS = 30  # short fits report every step
_REPORT_SECONDS = 0.1
_QUIET_SECONDS = 0.5  # after so long without a report, a job says that it is preparing


@dataclass(frozen=True)
class Progress:
    """The best model so far. In the stages "compile", "prepare" and "encode", the figures are None."""

    stage: Phase
    iteration: int
    epochs: float
    seconds: float
    risk: float | None = None
    error_rate: float | None = None
    complexity: float | None = None
    objective: float | None = None
    duality_gap: float | None = None
    epsilon_reached: float | None = None
    # In a job that compares candidates: the present one's name, and how many of the fits are done.
    # In the stage "encode", how many of the rows.
    candidate: str | None = None
    done: int | None = None
    total: int | None = None
    candidates: int | None = None  # each of which ends as "tried" or "dropped"
    reason: str | None = None  # why such a one has no figures
    fold: int | None = None  # from 1, if the figures are of a fold's fit
    folds: int | None = None
    at_lambda: float | None = None  # on a path of lambdas
    lambdas_left: int | None = None  # at most: a path may end early


OnResult = Callable[[int, Arrays], None]  # hears each task's result as it comes, in the job's own worker


def _ignore(task: int, result: Arrays) -> None:
    pass


class WorkKey(NamedTuple):
    """Says which work of a job is meant, so that a helper can make it from the job's spec alone."""

    kind: Literal["folds", "subproblems", "candidates"]
    candidates: Sequence[str] = ()  # their keys


class Work(NamedTuple):
    """Tasks that do not depend on each other, so that other workers could do some.

    Each task gives one result a round. A fold that goes down a path of lambdas has a round for each lambda.
    """

    key: WorkKey
    tasks: int
    rounds: int
    begin: Callable[[int], Iterator[Arrays]]  # from a task's number to its results
    on_result: OnResult = _ignore

    @classmethod
    def once(
        cls, key: WorkKey, tasks: int, do: Callable[[int], Arrays], on_result: OnResult = _ignore
    ) -> "Work":
        """Of one round."""
        return cls(key, tasks, 1, lambda task: map(do, [task]), on_result)


Rounds = Generator[list[Arrays], None, None]  # each round's results, by task. Close it if you leave early.
Dispatch = Callable[[Work, "Run"], Rounds]


def alone(work: Work, _: "Run") -> Rounds:
    """Do every task in this process."""
    begun = {task: work.begin(task) for task in range(work.tasks)}
    for left in reversed(range(work.rounds)):
        results = []
        for task in range(work.tasks):
            results.append(next(begun[task] if left else begun.pop(task)))  # which frees a finished task
            work.on_result(task, results[-1])
        yield results


@dataclass
class _Timeline:
    """What a run has in common with all its children."""

    started: float = field(default_factory=clock.now)
    last_report: float = 0.0  # seconds since the start
    latest: Progress | None = None  # that has figures
    compiling_announced: bool = False


@dataclass(frozen=True)
class Run:
    """The caller gives the first five fields. A stage of the job gets a `child` with its own deadline."""

    on_progress: Callable[[Progress], None] = lambda progress: None
    cancelled: Callable[[], bool] = lambda: False
    dispatch: Dispatch = alone
    memory: float = math.inf  # the bytes that the job may use
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    stage: Phase = "fit"
    deadline: float = math.inf  # on `clock`
    _timeline: _Timeline = field(default_factory=_Timeline)

    @property
    def seconds(self) -> float:
        """Since the job began."""
        return clock.now() - self._timeline.started

    @property
    def time_left(self) -> float:
        return self.deadline - clock.now()

    def check(self) -> None:
        """Raise `Cancelled` if the job was. Call it between any two bounded pieces of work."""
        if self.cancelled():
            raise Cancelled

    def in_time(self) -> bool:
        """`check`, for work that can also end early with a result: whether it may go on."""
        self.check()
        return self.time_left > 0

    def insist(self) -> None:
        """`check`, for work that is of no use unless it is finished: past the deadline, raise `OutOfTime`."""
        if not self.in_time():
            raise OutOfTime

    def pulse(self) -> None:
        """`check`, and show that the job is alive if it has long had no model to report."""
        self.check()
        timeline, seconds = self._timeline, self.seconds
        if timeline.latest is None and seconds - timeline.last_report >= max(_QUIET_SECONDS, seconds / 10):
            timeline.last_report = seconds
            self.on_progress(Progress("prepare", 0, 0.0, seconds))

    def report_encoding(self, done: int, total: int) -> None:
        """Twice as often as `pulse` would, which so stays silent."""
        timeline, seconds = self._timeline, self.seconds
        if 2 * (seconds - timeline.last_report) >= max(_QUIET_SECONDS, seconds / 20):
            timeline.last_report = seconds
            self.on_progress(Progress("encode", 0, 0.0, seconds, done=done, total=total))

    def child(self, stage: Phase | None = None, seconds: float = math.inf) -> "Run":
        """For work that may take so many seconds at most, and must end when this run must."""
        return replace(self, stage=stage or self.stage, deadline=min(self.deadline, clock.now() + seconds))

    def trial(self, stage: Phase) -> "Run":
        """For work that comes before the final fit, and must leave time for it."""
        return self.child(stage, _TRIAL_SHARE * self.time_left if self.stage == "fit" else math.inf)

    def labelled(self, **labels: Any) -> "Run":
        """For work whose progress has these fields, which say where the job stands."""
        return replace(self, on_progress=lambda progress: self.on_progress(replace(progress, **labels)))

    def within(self, name: str) -> "Run":
        """For work with an entry of its own in the checkpoint. Every attempt must give it the same name."""
        return replace(self, checkpoint=self.checkpoint.within(name))

    def without_checkpoint(self) -> "Run":
        return replace(self, checkpoint=Checkpoint())

    def is_due(self, iteration: int) -> bool:
        """Whether to report now. The pause grows with the job, so an hour is still a few hundred events."""
        if self.stage == "fit" and iteration <= _FREE_REPORTS:
            return True
        return self.seconds - self._timeline.last_report >= max(_REPORT_SECONDS, self.seconds / 50)

    def report(self, iteration: int, epochs: float, **figures: Any) -> Progress:
        """`figures` are the other fields of `Progress`."""
        progress = Progress(self.stage, iteration, epochs, self.seconds, **figures)
        self.on_progress(progress)
        self._timeline.last_report, self._timeline.latest = progress.seconds, progress
        return progress

    @property
    def latest(self) -> Progress | None:
        return self._timeline.latest

    def repeat(self, progress: Progress) -> None:
        """Report it again, as of now."""
        self._timeline.latest = replace(progress, seconds=self.seconds)
        self.on_progress(self._timeline.latest)

    def announce_compiling(self) -> None:
        if not self._timeline.compiling_announced:
            self._timeline.compiling_announced = True
            self.on_progress(Progress("compile", 0, 0.0, self.seconds))

    def map(self, work: Work) -> list[Arrays]:
        """The results of its one round, some of which idle workers may give."""
        (results,) = self.map_rounds(work)
        return results

    def map_rounds(self, work: Work) -> Rounds:
        # Helpers do not see the checkpoint, and so could not go on from where this worker does.
        return (alone if self.checkpoint.was_begun else self.dispatch)(work, self)

    def without_helpers(self) -> "Run":
        return self if self.dispatch is alone else replace(self, dispatch=alone)
