"""The parts of a spec that belong to one kind of model or data."""

from typing import Annotated, Literal

from pydantic import Field

from service.data.options import TextOptions
from service.schemas.common import Body
from solvers.core.settings import ForestOptions, MlpOptions

Count = Annotated[int, Field(ge=1, lt=2**31)]


class Kernel(Body):
    """For `model: "kernel"`. The parameters are as in LIBSVM."""

    type: Literal["rbf", "polynomial", "linear"] = "rbf"
    gamma: float | None = Field(None, gt=0, description="Left out, it suits the spread of the rows.")
    degree: int | None = Field(None, ge=1, le=100, description="Of the polynomial; 3 if left out.")
    coef0: float | None = Field(None, description="Of the polynomial; 0 if left out.")
    landmarks: Count | None = Field(None, description="Approximate the kernel through this many rows.")


class Image(Body):
    """Each row is a grey image, line by line."""

    shape: list[Count] = Field(min_length=2, max_length=2, description="Height and width.")
    deskew: bool = Field(False, description="Centre and straighten each image, at prediction too.")
    jitter: int = Field(0, ge=0, le=5, description="Refit an SVM on shifts of up to this many pixels.")


class Text(Body):
    """How text columns become features."""

    ngrams: int = Field(TextOptions().ngrams, ge=1, le=5, description="Runs of 1 to this many words.")
    weighting: Literal["tfidf", "binary"] = TextOptions().weighting
    min_count: Count = Field(TextOptions().min_count, description="The fewest rows that must hold an n-gram.")


class Mlp(Body):
    """For `model: "mlp"`."""

    hidden: list[Count] = Field(list(MlpOptions.hidden), min_length=1, max_length=20)


class Forest(Body):
    """For `model: "forest"`."""

    trees: int = Field(ForestOptions.trees, ge=1, le=100_000)
    max_depth: Count | None = None
    min_leaf: Count | None = Field(None, description="The fewest rows in a leaf. Left out, it is chosen.")
    max_features: Count | None = Field(None, description="Tried at each split; the root of their number.")
