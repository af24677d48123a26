"""A model's description."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass

from riskmin.service.schemas.common import Label, Notice, Origin
from riskmin.service.schemas.evaluation import Evaluation
from riskmin.service.schemas.spec import Guarantee, StoredSpec
from riskmin.solvers.core import results
from riskmin.solvers.core.results import Criterion, StopReason
from riskmin.solvers.core.settings import Metric

MOST_LEVELS = 200  # that are listed for a column
SplitBy = Literal["rows", "copies", "group", "time", "dataset"]


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False))
class Metrics(results.Metrics):
    """Figures on the training rows. An `out_of_bag` family scores each by members that did not see it."""


class PathPoint(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    lam: float = Field(alias="lambda")
    risk: float
    complexity: float
    nonzeros: int
    validation_risk: float | None
    validation_error_rate: float | None


class Input(BaseModel):
    name: str
    type: str
    format: str | None = Field(None, exclude_if=lambda value: value is None)
    length: int | None = Field(None, exclude_if=lambda value: value is None, description="Of a vector.")


class ColumnLevels(BaseModel):
    column: str
    levels: list[str] = Field(description=f"Sorted. At most the first {MOST_LEVELS}.")
    count: int = Field(description="Of all its levels.")


class Layout(BaseModel):
    columns: list[str] = Field(
        description="In the file's order, used or not. Empty for a matrix. An old model has only inputs."
    )
    target: str | None
    decimal: str = Field(description="The decimal mark.")


class Cluster(BaseModel):
    workers: int
    shards: int = Field(description="The runs of rows that the workers held.")


class Split(BaseModel):
    """How rows were held out."""

    by: SplitBy
    column: str | None = Field(None, description="Of the groups or the times, if they have one.")
    reason: str
    shuffled_error_rate: float | None = Field(
        None, description="What a plain shuffle would have claimed, as a quick model estimates it."
    )


class LeftOut(BaseModel):
    column: str
    reason: str


class SimpleModel(BaseModel):
    """A certified linear or additive candidate that is not worse on the held-out rows, beyond chance."""

    candidate: str
    ties: bool = Field(description="False if the rows are too few to rule out that it is 5% worse.")
    metric: Metric
    difference: float = Field(description="Its held-out figure, less the model's.")
    interval: tuple[float, float] = Field(description="Of the difference, at 95%.")
    spec: StoredSpec = Field(description="It can be posted to /train as it is.")


class Guaranteed(Guarantee):
    """The spec's `guarantee`, as it was proved."""

    rows: int = Field(ge=1, description="The independent cases that it rests on: one of each group, if any.")
    answered: float | None = Field(
        None, ge=0, le=1, description="With `error_rate`: their share with an answer."
    )
    set_size: float | None = Field(None, ge=0, description="With `sets`: their sets' mean size.")
    cutoff: float | None = Field(
        None,
        description="The probability, or else the score, that an answer, `positive` or a set's member needs. "
        "Null if every row is answered.",
    )
    statement: str = Field(description="The promise, in words.")
    assumes: str


class Model(BaseModel):
    id: str
    name: str | None
    job_id: str
    dataset_id: str
    dataset_name: str | None = None
    dataset_origin: Origin | None = Field(None, description="Null if it was read from files.")
    dataset_digest: str | None = Field(
        None,
        pattern="^[0-9a-f]{32}$",
        description="Of its inputs, labels and weights, in any order of rows. Null from earlier releases.",
    )
    parent_id: str | None = Field(
        None, pattern="^[a-z0-9_]{1,40}$", description="The model that it was retrained from, if any."
    )
    metadata: dict[str, str] = Field({}, description="The spec's.")
    spec: StoredSpec = Field(description="What was used. It can be posted to /train as it is.")
    classes: list[Label]
    tags: bool = Field(False, description="Whether `classes` are tags, of which a row has any number.")
    positive: Label | None = Field(None, description="Of two classes, the one of interest.")
    threshold: float | None = Field(None, description="Above it, the answer is `positive`, or has a tag.")
    guarantee: Guaranteed | None = None
    inputs: list[Input]
    image_shape: list[int] | None = Field(None, description="Of a matrix's rows, if they are images.")
    encoder: str | None = Field(None, description="Of its texts or pictures; in a blend, the best member's.")
    encoders: list[str] = Field([], description="All that it needs. Only a blend can have several.")
    solver: str
    solver_reason: str
    lam: float | None = Field(
        alias="lambda", description="Null if the family has no penalty, or w = 0 meets `max_risk`."
    )
    converged: bool
    stop_reason: StopReason
    criterion: Criterion
    metrics: Metrics
    warnings: list[Notice]
    validation: Evaluation | None = Field(None, description="Of the held-out rows.")
    split: Split | None = Field(None, description="Null if no rows were held out, or that is not known.")
    left_out: list[LeftOut] = Field([], description="Columns that riskmin itself kept out of the features.")
    candidates: int = Field(0, description="How many `auto` or `search` tried: the lines of its leaderboard.")
    simple_model: SimpleModel | None = Field(
        None, description="What `auto` offers in its place, if anything."
    )
    risk_bound: results.RiskBound | None
    cluster: Cluster | None = Field(None, description="Null if it was trained on one machine.")
    imported_from: str | None = Field(
        None,
        description="For a model from a bundle, its first id. Its figures are then that bundle's claims.",
    )
    created_at: datetime

    @model_validator(mode="after")
    def _positive_by_default(self) -> Self:
        """A model of format 1 names none. The spec gets it too, so that no default can change its meaning."""
        if self.positive is None and len(self.classes) == 2 and not self.tags:
            self.positive = self.classes[1]
            if self.validation:
                self.validation.positive = self.positive
        if self.spec.positive is None:
            self.spec = self.spec.model_copy(update={"positive": self.positive})
        return self

    @model_validator(mode="after")
    def _metadata_from_spec(self) -> Self:
        self.metadata = self.spec.metadata or {}
        return self


class LeaderboardEntry(BaseModel):
    """One line of a leaderboard. The figures are of held-out rows, and null where there are none."""

    candidate: str
    spec: StoredSpec = Field(description="It can be posted to /train as it is.")
    log_loss: float | None
    error_rate: float | None
    auc: float | None
    average_precision: float | None
    seconds: float
    weight: float = Field(description="Its share of the model.")
    stopped: str | None = Field(None, description="Why it has no figures, if it has none.")
