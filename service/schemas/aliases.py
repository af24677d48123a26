"""Aliases and their past."""

from datetime import datetime

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Notice


class AliasRequest(Body):
    model_id: str
    require_compatible: bool = Field(
        True, description="Refuse a model that would misread the alias's callers."
    )


class Alias(BaseModel):
    name: str
    model_id: str
    warnings: list[Notice] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="After a move: how the new model differs from the old, for its callers.",
    )


class AliasMove(BaseModel):
    model_id: str
    at: datetime
