"""How far a dataset has moved from a model's training rows."""

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Notice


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
