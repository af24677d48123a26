"""How far a network's training has come, and how long its steps are there."""

import math
from dataclasses import dataclass

from riskmin.solvers.core.run import Run

_WARM_UP = 0.15  # of the schedule
_TRIAL_STEPS = 3  # the first ones, which are slow while PyTorch prepares its kernels


@dataclass
class Schedule:
    """It has so many steps. If they would not fit in the run's time, each moves it further on."""

    planned_steps: int
    run: Run
    spare_steps: float  # the time of so many steps is kept for what follows the last one
    steps: int = 0
    share: float = 0.0  # that is done
    _step_seconds: float = 0.0
    _last_step: float = 0.0  # when it ended

    def advance(self) -> None:
        self.steps, now = self.steps + 1, self.run.seconds
        if (timed := self.steps - _TRIAL_STEPS) > 0:
            self._step_seconds += (now - self._last_step - self._step_seconds) / min(timed, 200)
        self._last_step = now
        in_time = self.run.time_left / self._step_seconds - self.spare_steps if timed > 0 else math.inf
        left = min(self.planned_steps - self.steps, in_time) if self.run.in_time() else 0
        self.share += (1.0 - self.share) / (max(left, 0) + 1)

    @property
    def is_done(self) -> bool:
        return self.share >= 1.0 - 1e-9

    @property
    def step_length(self) -> float:
        """As a share of the longest: it rises, and then falls to nothing (Smith's one cycle)."""
        return min((self.share + 0.01) / _WARM_UP, (1.0 - self.share) / (1.0 - _WARM_UP))
