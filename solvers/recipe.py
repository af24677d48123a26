"""What a caller asks of the solvers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The numerical half of a spec. `catalogue.resolve` checks it and fills in what was left out."""

    loss: str | None = None
    penalty: str | None = None
    l1_ratio: float | None = None
    lam: float | None = None
    C: float | None = None
    solver: str = "auto"
    intercept: bool = True
    multiclass: str = "auto"
    epsilon: float = 1e-4
    max_seconds: float = 3600.0
    max_epochs: int | None = None
    seed: int = 0


class Unsupported(ValueError):
    """A recipe that no solver can take. The message names the field and what would work."""
