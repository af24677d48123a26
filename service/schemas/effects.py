"""A score as a sum of effects, and partial dependence in the same form."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Label, Notice, Page

MOST_EFFECTS, MOST_PAIRS = 100, 20  # in one request for partial dependence
OTHER_LEVEL = "(other)"


def _if_any(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Effect(BaseModel):
    columns: list[str | int] = Field(description="One, or a pair.")
    parts: list[str | None] | None = _if_any(
        "By column: a date's `days` since 1970, `weekday`, `hour` or `month`, or a vector's entry."
    )
    values: list[Any] = Field(
        description=f"Rising numbers, or levels and `{OTHER_LEVEL}`; then null for a missing cell. A pair "
        "has two such lists."
    )
    effect: list[Any] = Field(description="For each value, or pair of them: as many numbers as `intercept`.")
    slope: float | list[float] | None = _if_any(
        "For each unit beyond the first or last number. Without it, the effect is flat there."
    )


class Effects(Page[Effect]):
    """The intercept and the effects sum to the score for `class`. With several scores, these are lists."""

    label: Label | list[Label] = Field(alias="class")
    against: Label | list[Label] | None = Field(description="The other class, if a score is between two.")
    intercept: float | list[float]


class EffectsRequest(Body):
    dataset_id: str
    columns: list[str | int | Annotated[list[str | int], Field(min_length=2, max_length=2)]] | None = Field(
        None,
        min_length=1,
        max_length=MOST_EFFECTS,
        description=f'Those to vary, such as ["age", ["age", "plan"]], with at most {MOST_PAIRS} pairs. By '
        "default each alone, but for texts and vectors.",
    )


class PartialDependence(Effects):
    """`intercept` is the rows' mean score, and an effect is how far that moves if all have those values."""

    rows: int = Field(description="How many of the dataset's were drawn.")
    warnings: list[Notice]
