"""An alias's log: its rows, and their outcomes."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator, with_config
from typing_extensions import TypedDict

from riskmin.service.schemas.common import Body, Label, Name

MOST_OUTCOMES = 1_000_000


class LogSettings(Body):
    """A field that is left out keeps the value that this alias's log had."""

    key: Name | None = Field(
        None, min_length=1, description="The column that identifies a row. Without it, rows get new ids."
    )
    days: int = Field(90, ge=1, le=36_500, description="How long a row is kept.")
    share: float = Field(1, gt=0, le=1, description="Keep only this share of the ids.")


@with_config(Body.model_config)
class Outcome(TypedDict):  # a model for each would take several times the memory
    id: str | int | float
    label: Annotated[
        Label | list[str] | None, Field(description="With tags, a list. Null takes a label back.")
    ]


class OutcomesRequest(Body):
    outcomes: Annotated[list[Outcome], Field(fail_fast=True)] | None = None
    dataset_id: str | None = Field(None, description="A table. Its rows without a label are left out.")
    key: Name | None = Field(None, description="The table's column of ids. Default: the log's key, or `id`.")
    target: Name | None = Field(
        None, description="The table's column of labels. Default: the model's target, or `label`."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.outcomes is None) == (self.dataset_id is None):
            raise ValueError("Give exactly one of `outcomes` and `dataset_id`")
        if self.dataset_id is None and (self.key or self.target):
            raise ValueError("`key` and `target` name a dataset's columns, so leave them out")
        return self


class Matches(BaseModel):
    matched: int = Field(description="Outcomes whose id is in the log.")
    unmatched: int = Field(description="The others, which are not kept.")


class LoggedRow(BaseModel):
    id: str
    time: datetime
    model_id: str
    instance: Any
    answer: Label | list[str] | None
    label: Label | list[str] | None
