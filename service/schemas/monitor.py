"""What an alias's log shows, period by period."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Label
from riskmin.service.schemas.evaluation import Evaluation

MOST_LISTED = 100  # classes. A page holds many confusion matrices
Span = Literal["hour", "day", "week", "month"]


class LoggedEvaluation(Evaluation):
    """Of the answers that were given. If a period has over 20,000 labelled rows, of a fixed sample."""

    risk: float | None = Field(None, description="Null: only a model can tell its own loss.")  # type: ignore[assignment]
    classes: list[Label] = Field(
        description="The order of the lists: the latest model's, those of the others, and then any labels "
        f"that are no class, as `(other)`. With over {MOST_LISTED} classes, the lists are empty."
    )


class Period(BaseModel):
    start: datetime
    rows: int
    labelled: int
    model_ids: list[str] = Field(description="Those that answered, the latest last.")
    drifted: list[str | int] = Field(description="The columns that moved beyond chance, furthest first.")
    worse: bool = Field(description="Whether a model erred more than on its held-out rows, beyond chance.")
    evaluation: LoggedEvaluation | None = Field(description="Null if no row has a label and an answer.")
