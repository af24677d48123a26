"""What a solver may spend, and what it aims at."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solvers.compute.jit import clock
from solvers.convex.problem import Point, Step
from solvers.core.results import StopReason


class Cancelled(Exception):
    """The caller asked for the fit to be abandoned."""


@dataclass
class Budget:
    """A solver asks before each bounded chunk of work. Refused, it yields what it has and returns."""

    epsilon: float
    deadline: float
    max_epochs: float
    cancelled: Callable[[], bool]
    random: np.random.Generator
    epochs: float = 0.0
    refusal: StopReason | None = None
    # What a solver leaves for a warm start on the same rows.
    memory: dict[str, Any] = field(default_factory=dict)

    def take(self, epochs: float = 0.0) -> bool:
        """Ask for this many passes over the rows; for work of another kind, ask for none."""
        if self.cancelled():
            raise Cancelled
        if clock() >= self.deadline:
            self.refusal = "max_seconds"
            return False
        if self.epochs + epochs > self.max_epochs:
            self.refusal = "max_epochs"
            return False
        self.epochs += epochs
        return True


Solve = Callable[[Point, Budget], Iterator[Step]]
