"""Models, and the questions put to them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass

from riskmin.service.schemas.common import Body, Label, Notice, Origin
from riskmin.service.schemas.spec import Guarantee, StoredSpec
from riskmin.solvers.core import results
from riskmin.solvers.core.results import Criterion, StopReason
from riskmin.solvers.core.settings import Metric

MOST_SHUFFLED = 1000  # columns
MOST_LEVELS = 200  # that are listed for a column
MOST_GROUPS = 100  # of `by`
MOST_GROUP_CLASSES = 20  # for which a group has lists by class
ExplainFrom = Literal["zero", "average"]
SplitBy = Literal["rows", "copies", "group", "time", "dataset"]
LabelMap = Annotated[dict[str, Label] | None, Field(description="From the dataset's labels to the model's.")]


def _of_tags(description: str) -> Any:
    return Field(None, description=f"Only for tags. {description}", exclude_if=lambda value: value is None)


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False))
class Metrics(results.Metrics):
    """Figures on the training rows. An `out_of_bag` family scores each by members that did not see it."""


class Figures(BaseModel):
    rows: int
    error_rate: float = Field(description="With tags, a row is wrong unless all its tags are exactly right.")
    error_interval: tuple[float, float] | None = Field(
        description="At 95%, for new rows. Null if the model was trained on some of these, beyond chance."
    )
    risk: float
    log_loss: float | None = Field(None, description="Null without probabilities, like `brier`.")
    log_loss_interval: tuple[float, float] | None = Field(None, description="Like `error_interval`.")
    brier: float | None = None
    baseline_error_rate: float | None = Field(
        None, description="Of always answering the training rows' shares."
    )
    baseline_log_loss: float | None = None
    confusion: list[list[int]] = Field(description="`confusion[true][predicted]`. Empty for tags.")
    precision: list[float | None]
    recall: list[float | None]
    support: list[int] | None = _of_tags("How many rows have each.")
    micro_f1: float | None = _of_tags("The F1 of all pairs of a row and a tag.")
    macro_f1: float | None = Field(
        None, description="The mean F1 of the classes or tags that some row has or is given."
    )
    balanced_accuracy: float | None = Field(
        None, description="The mean recall of the classes that some row has. Null for tags."
    )
    baseline_micro_f1: float | None = _of_tags("Of always answering the training rows' commonest.")
    auc: float | None = Field(description="Of many classes, the mean of each against the rest.")
    auc_interval: tuple[float, float] | None = Field(None, description="DeLong's. Like `error_interval`.")
    average_precision: float | None
    positive: Label | None = Field(None, description="Of two classes, the one of `average_precision`.")
    cost: float | None = Field(None, description="The mean cost of an answer, if the model has `costs`.")
    coverage: float = Field(1.0, description="The share of rows answered. All other figures are of those.")
    set_coverage: float | None = Field(
        None,
        description="With a guarantee of `sets`: the share of all rows whose set has their class.",
        exclude_if=lambda value: value is None,
    )
    set_size: float | None = Field(
        None, description="Those sets' mean size.", exclude_if=lambda value: value is None
    )


class Group(Figures):
    """The rows with one value of `by`. With over 20 classes or tags, its lists are empty."""

    value: Label | None = Field(description='A range reads "18 to 35", with both ends. Null for missing.')
    error_rate: float | None = Field(description="Null if no row was answered.")  # type: ignore[assignment]
    risk: float | None  # type: ignore[assignment]
    positive_rate: float | None = Field(None, description="Of two classes, the share answered `positive`.")
    false_positive_rate: float | None = Field(None, description="That share among the other class's rows.")


class Evaluation(Figures):
    """Lists are in the order of the model's `classes`. A figure that is undefined is null."""

    seen_rows: int | None = Field(None, description="How many the model was trained on. Null if unknown.")
    unlabelled_rows: int = Field(0, description="How many were left out, since they have no label.")
    groups: list[Group] | None = Field(
        None, description="Only with `by`.", exclude_if=lambda value: value is None
    )
    warnings: list[Notice]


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


class Coefficient(BaseModel):
    column: str | int = Field(description="A table's column, or a matrix's zero-based index.")
    level: Label | None = Field(description="A category's level, or a text's n-gram.")
    label: Label = Field(alias="class")
    against: Label | None = Field(description="The other class, if the score is between two.")
    weight: float
    scaled_weight: float


class Importance(BaseModel):
    column: str | int
    level: str | None
    importance: float


class ImportancesRequest(Body):
    dataset_id: str
    label_map: LabelMap = None
    columns: list[str | int] | None = Field(
        None, min_length=1, max_length=MOST_SHUFFLED, description="Those to shuffle; by default all."
    )
    repeats: int = Field(5, ge=1, le=100, description="How often each is shuffled.")


class ShuffledImportance(BaseModel):
    column: str | int
    importance: float = Field(description="The mean rise in log loss; without probabilities, in error rate.")
    deviation: float = Field(description="Its standard deviation over the shuffles.")


class ThresholdPoint(BaseModel):
    threshold: float
    precision: float
    recall: float
    false_positive_rate: float


class ReliabilityPoint(BaseModel):
    probability: float
    observed: float
    rows: int


class Curves(BaseModel):
    """Of the held-out rows. With tags, each pair of a row and a tag counts as a row of two classes."""

    thresholds: list[ThresholdPoint] = Field(description="Falling. Empty for more than two classes.")
    reliability: list[ReliabilityPoint] = Field(description="Rising. Empty without probabilities.")


class DriftRequest(Body):
    dataset_id: str


class Stability(BaseModel):
    psi: float = Field(
        description="The population stability index: under 0.1 is calm, over 0.25 a large move."
    )


class ColumnDrift(Stability):
    column: str | int
    missing: float = Field(description="A share of the rows, like the next two.")
    training_missing: float
    unseen: float = Field(description="With a level that training never saw.")
    drifted: bool = Field(description="Whether it moved beyond chance, and by a `psi` of 0.1 or more.")


class Drift(BaseModel):
    rows: int
    columns: list[ColumnDrift]
    predictions: Stability
    warnings: list[Notice]


class DecisionFields(Body):
    positive: Label | None = Field(
        None, description="Of two classes, the one of interest. Default: the model's."
    )
    threshold: float | None = Field(
        None,
        description="The probability, or the score if there is none, above which the answer is `positive`, "
        "or has a tag.",
    )
    min_probability: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A row gets no answer if its probability is below this. Not with a threshold or costs.",
    )


class EvaluateRequest(DecisionFields):
    dataset_id: str
    label_map: LabelMap = None
    by: str | None = Field(
        None,
        description=f"A column, which need not be an input. Each of its values, of at most {MOST_GROUPS}, "
        "gets its own figures. Numbers and dates are cut at quartiles.",
    )


class PredictRequest(DecisionFields):
    model_id: str
    instances: list[Any] | None = Field(
        None,
        description="Each an object by column name, an array in the order of the model's `inputs`, "
        'or, for a matrix, `{"indices": [...], "values": [...]}`.',
    )
    dataset_id: str | None = None
    keep: list[str] | None = Field(
        None, max_length=1000, description="Columns to send back with the answers."
    )
    explain: int | None = Field(
        None, ge=1, le=1000, description="Show so many of each score's largest terms."
    )
    explain_from: ExplainFrom | None = Field(
        None,
        description="`average`, the default, is from the average training row. `zero` is for linear models.",
    )
    top_k: int | None = Field(None, ge=1, lt=2**31, description="Show so many of each row's best classes.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.instances is None) == (self.dataset_id is None):
            raise ValueError("Give exactly one of `instances` and `dataset_id`")
        return self


class Contribution(BaseModel):
    column: str | int
    level: Label | None
    contribution: float


class Explanation(BaseModel):
    """The baseline, the contributions and the remainder sum to the row's score for `class`."""

    label: Label = Field(alias="class")
    baseline: float
    contributions: list[Contribution]
    remainder: float


class RankedClass(BaseModel):
    label: Label = Field(alias="class")
    probability: float | None = None
    score: float | None = Field(None, description="In its place, if the model has no probabilities.")


class Prediction(BaseModel):
    model_id: str
    classes: list[Label]
    predictions: list[Label | list[str] | None] = Field(
        description="With tags, each is a list. Null only below `min_probability`, or by a `guarantee`."
    )
    scores: list[list[float]] = Field(
        description="With two classes, one a row: above 0 means `classes[1]`. With tags, one for each."
    )
    probabilities: list[list[float]] | None
    ids: list[str] = Field([], description="If the alias keeps a log: each row's `key`, or else a new id.")
    sets: list[list[Label]] = Field([], description="With that `guarantee`: each row's, which may be empty.")
    kept: dict[str, list[Label | None]] = Field({}, description="With `keep`: each column's values.")
    top: list[list[RankedClass]] = Field([], description="With `top_k`: for each row, best first.")
    explanations: list[Explanation] = Field([], description="With `explain`: one for each row.")
    warnings: list[Notice]
