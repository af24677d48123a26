"""Models side by side, on the same rows."""

from typing import Literal

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body, Notice
from riskmin.service.schemas.evaluation import Evaluation, LabelMap

MOST_COMPARED = 20
ComparedBy = Literal["log_loss", "error_rate", "auc", "cost"]


class ComparisonRequest(Body):
    model_ids: list[str] = Field(
        min_length=2, max_length=MOST_COMPARED, description="Or aliases. Each is compared with the first."
    )
    dataset_id: str
    metric: ComparedBy | None = Field(
        None, description="Default: the log loss if all models have one for every row, else the error rate."
    )
    label_map: LabelMap = None


class Difference(BaseModel):
    metric: ComparedBy
    value: float = Field(description="This model's figure, less the first model's.")
    interval: tuple[float, float] = Field(description="At 95%, for all the models' intervals at once.")


class ComparedModel(BaseModel):
    model_id: str
    evaluation: Evaluation | None = Field(description="Of the rows of its own classes. Null without any.")
    difference: Difference
    verdict: Literal["better", "worse", "undecided"] = Field(description="Than the first model.")


class Comparison(BaseModel):
    rows: int = Field(description="On which the models were compared.")
    seen_rows: int | None = Field(
        description="Left out, since a model was trained on them or their group. Null if no model knows."
    )
    unlabelled_rows: int
    models: list[ComparedModel]
    warnings: list[Notice]
