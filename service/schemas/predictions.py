"""Asking a model, and its answers."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from riskmin.service.schemas.common import Body, Label, Notice

ExplainFrom = Literal["zero", "average"]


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
