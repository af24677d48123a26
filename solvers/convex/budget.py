"""The passes over the rows that a solver may make, and the accuracy that it aims at."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon, numeric
from riskmin.solvers.core.results import StopReason
from riskmin.solvers.core.run import Run


@dataclass
class Budget:
    """A solver asks before each bounded chunk of work. Refused, it yields what it has and returns."""

    run: Run
    epsilon: float
    max_epochs: float
    seed: int
    epochs: float = 0.0
    refusal: StopReason | None = None
    leftovers: dict[str, Any] = field(default_factory=dict)  # for the solver's next start on the same rows
    is_rough: bool = False  # no proof is wanted: the solver's guess at its distance from the optimum will do

    @classmethod
    def of(cls, settings: ConvexSettings, run: Run, epsilon: Epsilon, max_epochs: float) -> Self:
        """`max_epochs` holds unless the settings have their own."""
        return cls(run, numeric(epsilon), settings.max_epochs or max_epochs, settings.seed)

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def take(self, epochs: float = 0.0) -> bool:
        """Ask for this many passes over the rows; for work of another kind, ask for none."""
        if not self.run.in_time():
            self.refusal = "max_seconds"
            return False
        if self.epochs + epochs > self.max_epochs:
            self.refusal = "max_epochs"
            return False
        self.epochs += epochs
        return True


Solve = Callable[[Point, Budget], Iterator[Step]]
