"""What to train."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from service.data.examples import Roles
from service.data.features.encoder import Encoder, Preparation
from service.data.options import SCALES, TextOptions
from service.schemas.common import Body, Name
from service.schemas.options import Forest, Image, Kernel, Mlp, Text
from solvers.convex.formulation import LOSSES, PENALTIES
from solvers.convex.registry import SOLVERS
from solvers.core.results import Fit
from solvers.core.settings import Metric, Model, Recipe

if TYPE_CHECKING:
    Loss = str
    Penalty = str
    Solver = str
    Scale = str
else:
    Loss = Literal[*LOSSES]
    Penalty = Literal[*PENALTIES]
    Solver = Literal["auto", *SOLVERS]
    Scale = Literal[*SCALES]

MOST_FOLDS = 100
RECIPES = TypeAdapter(Recipe)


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
    metric: Metric = Field("risk", description="What `lambda: auto` chooses by.")
    group: str | None = Field(
        None, description="A column whose equal values stay together. It is no feature."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(given is not None for given in (self.folds, self.fraction, self.dataset_id)) > 1:
            raise ValueError("Give only one of `folds`, `fraction` and `dataset_id`")
        if self.group is not None and self.dataset_id is not None:
            raise ValueError("`group` is for `folds` or `fraction`, and means nothing with `dataset_id`")
        return self


class Spec(Body):
    """Minimise `risk + lambda * complexity`. Only `dataset_id` is required, and `target` for a table."""

    dataset_id: str
    name: Name | None = None
    target: str | None = Field(None, description="The label column.")
    ignore: list[str] | None = Field(None, description="Columns to leave out.")
    weight: str | None = Field(None, description="The column of row weights.")
    class_weight: Literal["balanced"] | dict[str, float] | None = Field(
        None, description="`balanced`, or a weight for each label."
    )
    scale: Scale = Field("auto", description="`auto` is `standard` for a table and `none` for a matrix.")
    model: Model = "linear"
    kernel: Kernel | None = None
    text: Text | None = None
    image: Image | None = None
    mlp: Mlp | None = None
    forest: Forest | None = None
    loss: Loss | None = Field(None, description="Left out, it follows the model and solver.")
    penalty: Penalty | None = Field(None, description="Left out, it follows the loss and solver; else `l2`.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="The `l1` share of `elastic_net`.")
    lam: Annotated[float, Field(ge=0)] | Literal["auto"] | None = Field(
        None, alias="lambda", description="`auto`, the default, chooses it by held-out rows."
    )
    C: float | None = Field(None, gt=0, title="C", description="As in LIBSVM and scikit-learn.")
    max_complexity: float | None = Field(
        None, gt=0, description="Minimise risk, with complexity at most this."
    )
    max_risk: float | None = Field(None, gt=0, description="Minimise complexity, with risk at most this.")
    validation: Validation | None = None
    intercept: bool = Recipe.intercept
    multiclass: Literal["auto", "softmax", "ovr", "ovo"] = "auto"
    solver: Solver = "auto"
    solver_options: SolverOptions | None = None
    epsilon: Annotated[float, Field(gt=0)] | Literal["statistical"] = Field(
        Recipe.epsilon,
        description="Stop when duality gap / objective is this small, or the gap is under the noise.",
    )
    max_seconds: float = Field(Recipe.max_seconds, gt=0)
    max_epochs: int | None = Field(None, ge=1, lt=2**63, description="A budget of passes over the rows.")
    seed: int = Field(Recipe.seed, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _auto_stands_alone(self) -> Self:
        if self.lam == "auto" and (given := self.recipe().strengths):
            raise ValueError(f"lambda and {given[0]} each say how much to regularise. Give one of them")
        return self

    def roles(self) -> Roles:
        group = self.validation.group if self.validation else None
        return Roles(self.target, self.ignore, self.weight, self.class_weight, group)

    def recipe(self) -> Recipe:
        fields = self.model_dump(exclude_none=True, by_alias=False)
        fields["lam"] = None if self.lam == "auto" else self.lam
        return RECIPES.validate_python(
            fields | {"metric": self.validation.metric if self.validation else Recipe.metric}
        )

    def preparation(self, recipe: Recipe) -> Preparation:
        scale = "global" if self.scale == "auto" and recipe.jitter and self.target else self.scale
        deskew = recipe.image.shape if recipe.image and recipe.image.deskew else None
        text = TextOptions(**self.text.model_dump()) if self.text else TextOptions()
        return Preparation(
            scale, recipe.intercept, one_hot=recipe.model != "forest", deskew=deskew, text=text
        )

    def as_used(self, fit: Fit, encoder: Encoder) -> "Spec":
        """With every choice that was left open filled in, so that posting it trains the same model."""
        recipe = fit.recipe
        searched = self.max_complexity is not None or self.max_risk is not None  # by more solvers than one
        chosen = {
            "loss": recipe.loss,
            "penalty": recipe.penalty,
            "l1_ratio": recipe.l1_ratio,
            "multiclass": recipe.multiclass,
            "lambda": (fit.lam if recipe.lam is None else recipe.lam)
            if recipe.strengths in ([], ["lambda"])
            else None,
            "solver": fit.solver
            if self.solver == "auto" and not searched and fit.solver in SOLVERS
            else self.solver,
            "scale": encoder.scale,
            "text": (self.text or Text.model_validate({})).model_dump() if encoder.reads_text else None,
        }
        options = RECIPES.dump_python(recipe, mode="json", include={"kernel", "mlp", "forest"})
        return Spec.model_validate(self.model_dump() | chosen | options)
