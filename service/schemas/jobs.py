"""Jobs and their progress."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Notice
from riskmin.service.schemas.comparisons import Comparison
from riskmin.service.schemas.spec import StoredSpec

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(BaseModel):
    """The best model so far."""

    seq: int
    start: int = Field(1, description="It rises, and `seconds` begin at 0, each time the job starts again.")
    stage: str = Field(
        description="`fit` for the final fit; else `path`, `validation`, `search`, `support`, "
        "`tried`, `dropped`, `prepare`, `encode` or `compile`."
    )
    iteration: int
    epochs: float
    seconds: float
    risk: float | None
    error_rate: float | None
    complexity: float | None
    objective: float | None
    duality_gap: float | None
    epsilon_reached: float | None
    candidate: str | None = Field(None, description="What `auto` or `search` is trying.")
    done: int | None = Field(
        None, description="How many of their fits are done; or of the rows, in `encode`."
    )
    total: int | None = Field(None, description="The most there can be. It falls as candidates are dropped.")
    candidates: int | None = Field(None, description="How many in all. Each ends as `tried` or `dropped`.")
    reason: str | None = Field(None, description="In those stages: why the candidate has no figures.")
    fold: int | None = Field(None, description="From 1, if the figures are of one of the `folds`.")
    folds: int | None = None
    at_lambda: float | None = Field(None, description="While lambda is chosen: the one that is being tried.")
    lambdas_left: int | None = Field(None, description="The most that may follow it.")


class Job(BaseModel):
    id: str
    status: JobStatus
    spec: StoredSpec
    dataset_name: str | None = None
    progress: Progress | None
    model_id: str | None
    converged: bool | None = Field(None, description="Its model's, which stays when that is deleted.")
    error: Notice | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    alias: str | None = Field(None, description="What a retraining is for. Other jobs have none of the rest.")
    held_dataset_id: str | None = Field(None, description="The rows that are held back for `comparison`.")
    comparison: Comparison | None = Field(None, description="Of the live model and the new, in that order.")
    promoted: bool | None = Field(None, description="Whether it moved the alias. Null until it succeeds.")
    not_promoted: Notice | None = Field(
        None,
        description="Why not: `not_better`, `not_asked`, `not_compared`, `incompatible_model` or "
        "`alias_moved`.",
    )
