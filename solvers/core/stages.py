"""A family's way to its model, in stages that held-out rows can judge: lambdas, rounds, or just one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.matrix.arrays import Arrays, under


class Stage(NamedTuple):
    """The fit to all rows, at one stage."""

    state: Any  # what its family needs to finish the fit from here
    figures: tuple[float, ...] = ()  # what its family wants to remember of every stage
    meaning: Model | None = None  # says what its scores mean
    scored: Arrays | None = None  # `HeldRows.to_pool`, if it was given rows to score


class Loss(NamedTuple):
    """Of all held-out rows at one stage."""

    metric: float  # the spec's, turned so that less is better
    limited_risk: float  # in which no row's loss counts beyond a limit. It breaks ties
    risk: float
    error_rate: float
    cases: float

    @property
    def is_wild(self) -> bool:
        """Whether losses beyond the limit add noticeably to the risk."""
        return self.risk > 1.02 * self.limited_risk


class Judged(NamedTuple):
    stage: Stage
    folds: list[Arrays]  # the scores of each fold that was finished


@dataclass
class Trail:
    """What the stages so far have shown."""

    figures: list[tuple[float, ...]] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    rivals: dict[int, Judged] = field(default_factory=dict)  # the stages that may yet win

    def add(self, judged: Judged, loss: Loss) -> None:
        self.rivals[len(self.losses)] = judged
        self.figures.append(judged.stage.figures)
        self.losses.append(loss)
        self.rivals = {index: self.rivals[index] for index in self.leaders}

    @property
    def leaders(self) -> tuple[int, int]:
        """The stages with the best metric, and with the fewest errors."""
        errors = [loss.error_rate for loss in self.losses]
        return self.losses.index(min(self.losses)), errors.index(min(errors))

    def winner(self, metric: str) -> Judged:
        """Where many rows are wild, even their limited losses favour a timid model. Then errors decide."""
        by_metric, by_errors = self.leaders
        timid, bold = self.losses[by_metric], self.losses[by_errors]
        noise = np.sqrt(bold.error_rate * (1.0 - bold.error_rate) / bold.cases)
        is_swayed = metric == "risk" and bold.is_wild and timid.error_rate > bold.error_rate + noise
        return self.rivals[by_errors if is_swayed else by_metric]

    def snapshot(self, stages: "Stages") -> Callable[[], Arrays]:
        figures, losses = list(self.figures), list(self.losses)
        rivals = {index: (stages.snapshot(stage), folds) for index, (stage, folds) in self.rivals.items()}

        def arrays() -> Arrays:
            made = {"figures": np.array(figures, float), "losses": np.array(losses, float)}
            for index, (state, folds) in rivals.items():
                for owner, own in [("state", state()), *enumerate(folds)]:
                    made |= {f"{index}/{owner}/{name}": array for name, array in own.items()}
            return made

        return arrays

    @classmethod
    def recalled(cls, stages: "Stages", folds: int) -> "Trail":
        """Empty, unless the last attempt went through the same stages."""
        if not (kept := stages.run.checkpoint.recall(lambda kept: stages.began_with(kept["figures"]))):
            return cls()
        trail = cls([*map(tuple, kept["figures"].tolist())], [*map(Loss._make, kept["losses"].tolist())])
        for index in set(trail.leaders):
            if not (stage := stages.restored(trail.figures[index], under(f"{index}/state/", kept))):
                return cls()
            trail.rivals[index] = Judged(stage, [under(f"{index}/{fold}/", kept) for fold in range(folds)])
        return trail


class Stages(ABC):
    """All rows and each fold go through the same stages. `cross_validate` leads them, and chooses one.

    The iterators begin at stage `first`, and raise `OutOfTime` if they cannot finish a stage.
    """

    settings: FitSettings
    count: int  # the most that there may be
    run: Run  # whose deadline is the stages', which may be earlier than the job's
    chooses = True  # or else there is only one
    in_threads = False  # whether the fits run side by side in this process, and not in turn or elsewhere
    takes_stand_in = False

    @abstractmethod
    def of_all_rows(self, held: HeldRows | None, run: Run, first: int) -> Iterator[Stage]: ...

    @abstractmethod
    def of_fold(self, fold: Fold, run: Run, first: int) -> Iterator[Arrays]:
        """`HeldRows.to_pool` at each stage."""

    @abstractmethod
    def finish(self, best: Stage | None, trail: Trail, is_over: bool) -> Fit:
        """Unless it `is_over`, time ran out, and perhaps before there was a `best`."""

    def stand_in(self, rows: TrainingSet) -> None:
        """Let these rows go through the stages in place of all rows, which only `finish` then fits."""
        raise NotImplementedError

    def is_exhausted(self, trail: Trail) -> bool:
        """Whether later stages have no more to gain. It is asked once after each."""
        return False

    def can_end(self, trail: Trail) -> bool:
        """When time has run out: whether the best stage so far is worth having."""
        return True

    # A family that `resumes` has the next three.

    def snapshot(self, stage: Stage) -> Callable[[], Arrays]:
        return dict

    def began_with(self, figures: np.ndarray) -> bool:
        """Whether these, by stage, are of its own first stages."""
        return False

    def restored(self, figures: tuple[float, ...], snapshot: Arrays) -> Stage | None:
        return None
