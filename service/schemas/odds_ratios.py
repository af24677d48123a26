"""A logistic regression as a statistician reports it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Label, Notice, Page

Ratio = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class OddsRatio(BaseModel):
    column: str | int
    part: str | None = Field(description="A date's `days`, `weekday`, `hour` or `month`; a vector's entry.")
    level: Label | None = Field(description="Null for a number, whose ratio is for one more of its units.")
    reference: Label | None = Field(description="The level that `level` is compared with.")
    label: Label = Field(alias="class")
    odds_ratio: Ratio | None
    interval: tuple[Ratio, Ratio] | None = Field(description="Wald's, at 95%.")
    p_value: Annotated[float, Field(ge=0, le=1)] | None
    withheld: Literal["separation", "collinearity", "one_group", "overflow"] | None = Field(
        description="Why the three figures are null, if they are. A warning with that code says more."
    )


class OddsRatios(Page[OddsRatio]):
    """The odds are those of an item's `class` against the class `against`."""

    against: Label
    standard_errors: Literal["model", "sandwich", "clustered"]
    group: str | None = Field(description="The column of the clusters. Null too if they are copies of rows.")
    clusters: int | None
    cases: int
    warnings: list[Notice]
