"""Aliases and their past."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from riskmin.service.schemas.common import Body, Notice
from riskmin.service.schemas.comparisons import Difference
from riskmin.service.schemas.log import LogSettings


class AliasRequest(Body):
    model_id: str | None = Field(None, description="Leave it out to change only the `log`.")
    log: LogSettings | bool | None = Field(
        None,
        description="Keep the rows that the alias is asked. `false` stops that, and keeps the rows so far "
        "until they expire. Left out, it stays as it is.",
    )
    require_compatible: bool = Field(
        True, description="Refuse a model that would misread the alias's callers."
    )

    @field_validator("log", mode="before")
    @classmethod
    def _as_settings(cls, log: Any) -> Any:
        """Here, so that a fault is not told once for each member of the union."""
        return log if log is None or log is False else LogSettings.model_validate({} if log is True else log)


class Alias(BaseModel):
    name: str
    model_id: str
    log: LogSettings | None = Field(
        None, exclude_if=lambda value: value is None, description="While it keeps a log."
    )
    stopped_log: LogSettings | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="Of a log that was stopped. They hold for the rows so far, and when it is started again.",
    )
    warnings: list[Notice] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="After a move: how the new model differs from the old, for its callers.",
    )


class AliasMove(BaseModel):
    model_id: str
    at: datetime
    reason: Literal["request", "rollback", "retraining"]
    rolls_back_to: str | None = Field(description="The model that a rollback from here restores, if any.")
    job_id: str | None = Field(None, description="Of a retraining.")
    difference: Difference | None = Field(None, description="From the model before, as that job found it.")


class RetrainRequest(Body):
    promote: bool = Field(False, description="Move the alias if the new model is better.")
    dataset_ids: list[str] = Field([], max_length=100, description="More labelled rows to learn from.")
