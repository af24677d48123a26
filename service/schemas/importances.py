"""What matters to a model."""

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Label
from riskmin.service.schemas.evaluation import LabelMap

MOST_SHUFFLED = 1000  # columns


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
