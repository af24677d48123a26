"""The rows behind a model's `validation`."""

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Label


class HeldOutRow(BaseModel):
    line: int | None = Field(None, description="Where it begins in the file. Null for arrays and pictures.")
    row: int = Field(description="Its place in the dataset, from 0.")
    file: str | None = Field(None, description="A picture's name.")
    label: Label | list[Label]
    prediction: Label | list[Label]
    probability: float | None = Field(None, description="Of its label.")
    prediction_probability: float | None = None
    margin: float | None = Field(
        None, description="Without probabilities: how far its label's score is ahead of the closest rival."
    )
    cases: int = Field(description="1, unless the spec has `weight_counts`.")
