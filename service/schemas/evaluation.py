"""How well a model does on labelled rows."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Label, Notice
from riskmin.service.schemas.predictions import DecisionFields

MOST_GROUPS = 100  # of `by`
MOST_GROUP_CLASSES = 20  # for which a group has lists by class
LabelMap = Annotated[dict[str, Label] | None, Field(description="From the dataset's labels to the model's.")]


def _of_tags(description: str) -> Any:
    return Field(None, description=f"Only for tags. {description}", exclude_if=lambda value: value is None)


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
    baseline_cost: float | None = Field(
        None,
        description="With `costs`: of always giving the answer that is cheapest on the training rows.",
        exclude_if=lambda value: value is None,
    )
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


class EvaluateRequest(DecisionFields):
    dataset_id: str
    label_map: LabelMap = None
    by: str | None = Field(
        None,
        description=f"A column, which need not be an input. Each of its values, of at most {MOST_GROUPS}, "
        "gets its own figures. Numbers and dates are cut at quartiles.",
    )


class UnknownLabelsRequest(Body):
    dataset_id: str


class UnknownLabel(BaseModel):
    label: Label
    likely: Label | None = Field(description="The only class that it fits, as in another letter case.")
