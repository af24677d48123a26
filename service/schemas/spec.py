"""What to train."""

from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_type_hints

from pydantic import BeforeValidator, Field, create_model, model_validator

from riskmin.service.data.options import SCALES, TextOptions
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.schemas.common import Body, Label, Name
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.options import Count
from riskmin.solvers.core.settings import ImageOptions, Metric
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import SOLVER_NAMES
from riskmin.solvers.objective.names import LOSS_TRAITS, PENALTIES


def _body_of(options: type[Any], name: str) -> type[Body]:
    """A group of options in a spec, from the dataclass that declares it."""
    annotations, declared = get_type_hints(options, include_extras=True), dict[str, Any]()
    for each in fields(options):
        default = each.default if each.default_factory is MISSING else each.default_factory()
        field = Field(... if default is MISSING else default, description=each.metadata.get("description"))
        declared[each.name] = annotations[each.name], field
    return create_model(name, __base__=Body, __doc__=options.__doc__, **declared)


if TYPE_CHECKING:
    FamilyName = str
    Loss = str
    Penalty = str
    Solver = str
    Scale = str
    EncoderName = str
    Text = Body
    _Image = Body
else:
    FamilyName = Literal[*MODEL_TYPES]
    Loss = Literal[*LOSS_TRAITS]
    Penalty = Literal[*PENALTIES]
    Solver = Literal[*SOLVER_NAMES]
    Scale = Literal[*SCALES]
    EncoderName = Literal[*ENCODERS, "none"]
    Text = _body_of(TextOptions, "Text")
    _Image = _body_of(ImageOptions, "Image")

MOST_FOLDS, MOST_COMBINATIONS = 100, 200
FAMILY_OPTIONS = {
    name: _body_of(each.Options, name.title()) for name, each in MODEL_TYPES.items() if each.Options
}


class Image(_Image):
    """Each row is an image, line by line, with the channels of a pixel side by side."""

    shape: list[Count] | None = Field(
        None,
        min_length=2,
        max_length=3,
        description="Height, width and perhaps channels. Default: the dataset's `image_shape`.",
    )


class SolverOptions(Body):
    """Never needed."""

    step: float | None = Field(None, gt=0, le=1e12)
    batch_size: int | None = Field(None, ge=1, lt=2**63)
    momentum: float | None = Field(None, ge=0, lt=1)


class Validation(Body):
    """Which rows to hold out: give at most one of `folds`, `fraction` and `dataset_id`."""

    folds: int | None = Field(None, ge=2, le=MOST_FOLDS)
    fraction: float | None = Field(None, gt=0, lt=1)
    dataset_id: str | None = None
    metric: Metric = Field("risk", description="What lambda, rounds, `search` and `auto` choose by.")
    split: Literal["auto", "rows"] = Field(
        "auto", description="`auto` looks for copies, groups and an order in time. `rows` is a plain shuffle."
    )
    group: str | None = Field(
        None, description="A column whose equal values stay together. It is no feature."
    )
    time: str | None = Field(
        None,
        description="A date or number column: rows are judged by a model of earlier ones. It is no feature.",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(given is not None for given in (self.folds, self.fraction, self.dataset_id)) > 1:
            raise ValueError("Give only one of `folds`, `fraction` and `dataset_id`")
        named = [name for name in ("group", "time") if getattr(self, name) is not None]
        if named and self.dataset_id is not None:
            raise ValueError(
                f"`{named[0]}` is for `folds` or `fraction`, and means nothing with `dataset_id`"
            )
        if named and self.split == "rows":
            raise ValueError(f'`{named[0]}` says how to split the rows, so `split` cannot be "rows"')
        return self


class ThresholdGoal(Body):
    """What the threshold must give on held-out rows: give one."""

    recall: float | None = Field(None, gt=0, le=1, description="The share of positive rows to be found.")
    precision: float | None = Field(
        None, gt=0, le=1, description="The share of positive answers to be right."
    )

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.recall is None) == (self.precision is None):
            raise ValueError("Give exactly one of `recall` and `precision`")
        return self


Promised = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]


class Guarantee(Body):
    """A promise for new rows, which some are set aside to prove: give `error_rate`, `recall` or `sets`."""

    error_rate: Promised | None = Field(
        None, description="Unsure rows get the prediction null, and at most this share of the rest are wrong."
    )
    recall: Promised | None = Field(None, description="At least this share of positive rows are found.")
    sets: Promised | None = Field(
        None, description="Each row gets a set of classes, and this share of them hold the true one."
    )
    confidence: Promised | None = Field(None, description="Of `error_rate` or `recall`. Default: 0.95.")
    fraction: float = Field(
        0.25, ge=0.001, le=0.9, description="The share of the rows or groups to set aside."
    )

    @model_validator(mode="after")
    def _one_promise(self) -> Self:
        if sum(each is not None for each in (self.error_rate, self.recall, self.sets)) != 1:
            raise ValueError("Give exactly one of `error_rate`, `recall` and `sets`")
        if self.sets and self.confidence:
            raise ValueError("`sets` hold on average, and have no `confidence`. Leave it out")
        return self

    @property
    def kind(self) -> str:
        return "sets" if self.sets else "recall" if self.recall else "error_rate"

    @property
    def sureness(self) -> float:
        return self.confidence or 0.95


Metadata = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=50)], Annotated[str, Field(max_length=250)]],
    Field(max_length=20),
]


class _CommonFields(Body):
    """Minimise `risk + lambda * complexity`. Only `dataset_id` is required, and `target` for a table."""

    dataset_id: str
    name: Name | None = None
    metadata: Metadata | None = Field(
        None,
        description='Your own notes, such as {"commit": "1f3a9c"}. They change no fit. Up to 20, with names '
        "of 50 characters and values of 250.",
    )
    target: str | None = Field(None, description="The label column.")
    ignore: list[str] | None = Field(None, description="Columns to leave out.")
    use: list[str] | None = Field(
        None, description="Columns to keep as features, though they are identifiers, the group or the time."
    )
    weight: str | None = Field(None, description="The column of row weights.")
    weight_counts: bool | Literal["auto"] = Field(
        "auto", description="Each weight counts cases. `auto`: if the table is plainly an aggregated one."
    )
    class_weight: Literal["balanced"] | dict[str, float] | None = Field(
        None, description="`balanced`, or a weight for each label."
    )
    scale: Scale = Field(
        "auto", description="`auto` is `standard` for a table, or a matrix whose columns differ in scale."
    )
    missing: Literal["mean", "indicator"] = Field(
        "mean", description="With `indicator`, a number column with missing values also gets a 0/1 feature."
    )
    calendar: bool = Field(
        True, description="A date also gives its weekday, hour and month, if the data spans enough of them."
    )
    outliers: Literal["auto", "clip", "drop", "keep"] = Field(
        "auto",
        description="Pull a stray number in, drop its row, or keep it. `auto` clips if no lambda is given.",
    )
    model: FamilyName = ConvexSettings.family
    encoder: EncoderName | None = Field(
        None, description="A pretrained network for the texts or pictures. Left out, only `auto` tries any."
    )
    text: Text | None = None
    image: Image | None = None
    loss: Loss | None = Field(None, description="Left out, it follows the model and solver.")
    penalty: Penalty | None = Field(None, description="Left out, it follows the loss and solver; else `l2`.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="The `l1` share of `elastic_net`, or 0.5.")
    lam: Annotated[float, Field(ge=0)] | Literal["auto"] | None = Field(
        None, alias="lambda", description="`auto`, the default, chooses it by held-out rows."
    )
    C: float | None = Field(None, gt=0, title="C", description="As in LIBSVM and scikit-learn.")
    max_complexity: float | None = Field(
        None, gt=0, description="Minimise risk, with complexity at most this."
    )
    max_risk: float | None = Field(None, gt=0, description="Minimise complexity, with risk at most this.")
    validation: Validation | None = None
    calibrate: bool = Field(ConvexSettings.calibrate, description="Fit probabilities to held-out scores.")
    positive: Label | None = Field(
        None, description="Of two classes, the one of interest. Default: the second, or a rare first."
    )
    threshold: float | Literal["f1"] | ThresholdGoal | None = Field(
        None, description="The probability above which the answer is `positive`, or a goal that chooses it."
    )
    costs: dict[str, dict[str, Annotated[float, Field(ge=-1e15, le=1e15)]]] | None = Field(
        None,
        description='By true label, then by answer, such as {"fraud": {"ok": 50}}. Other mistakes cost 1.',
    )
    guarantee: Guarantee | None = None
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = Field(
        None, min_length=1, description='Values to try in every combination, such as {"C": [1, 10]}.'
    )
    reference: dict[str, Label] | None = Field(
        None,
        description='The level that a column\'s odds ratios are against, such as {"plan": "basic"}; for the '
        "target, the class. Default: the commonest.",
    )
    intercept: bool = ConvexSettings.intercept
    multiclass: Literal["auto", "softmax", "ovr", "ovo"] = "auto"
    solver: Solver = "auto"
    solver_options: SolverOptions | None = None
    epsilon: Annotated[float, Field(gt=0)] | Literal["statistical"] = Field(
        ConvexSettings.epsilon,
        description="Stop when duality gap / objective is this small, or the gap is under the noise.",
    )
    distributed: bool | Literal["auto"] = Field(
        "auto", description="Whether to fit on the Dask cluster. `auto`: if there is one, and it is quicker."
    )
    max_seconds: float = Field(ConvexSettings.max_seconds, gt=0, description="For the whole job.")
    max_epochs: int | None = Field(None, ge=1, lt=2**63, description="Passes over the rows, for each fit.")
    seed: int = Field(ConvexSettings.seed, ge=0, lt=2**63, description="Of every random choice.")

    @model_validator(mode="after")
    def _counts_have_a_column(self) -> Self:
        if self.weight_counts is True and self.weight is None:
            raise ValueError("weight_counts needs `weight`, the column that holds the counts")
        return self

    @property
    def chooses_threshold(self) -> bool:
        return isinstance(self.threshold, str | ThresholdGoal)

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        if self.threshold is not None and self.costs is not None:
            raise ValueError("threshold and costs each say which class to answer. Give one of them")
        if self.guarantee and not self.guarantee.sets and (self.threshold, self.costs) != (None, None):
            raise ValueError(
                f"guarantee.{self.guarantee.kind} says what to answer, so leave out threshold and costs"
            )
        return self

    @model_validator(mode="after")
    def _auto_stands_alone(self) -> Self:
        given = [name for name in ("C", "max_complexity", "max_risk") if getattr(self, name) is not None]
        if self.lam == "auto" and given:
            raise ValueError(f"lambda and {given[0]} each say how much to regularise. Give one of them")
        return self


if TYPE_CHECKING:
    Spec = _CommonFields
else:
    _own_fields: dict[str, Any] = {name: (body | None, None) for name, body in FAMILY_OPTIONS.items()}
    Spec = create_model("Spec", __base__=_CommonFields, __doc__=_CommonFields.__doc__, **_own_fields)


def as_stored(fields: Any) -> Any:
    """A stored spec has every field of its release. One from before calendars had none."""
    return {"calendar": False} | fields if isinstance(fields, dict) else fields


StoredSpec = Annotated[Spec, BeforeValidator(as_stored)]
