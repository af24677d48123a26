"""What to train."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from service.data.examples import Roles
from service.data.scaling import SCALES
from service.schemas.common import Body, Name
from solvers.catalogue import LOSSES, PENALTIES, SOLVERS
from solvers.recipe import Recipe
from solvers.results import Fit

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
    model: Literal["linear"] = "linear"
    loss: Loss | None = Field(None, description="Left out, it follows the solver; else `logistic`.")
    penalty: Penalty | None = Field(None, description="Left out, it is `l2`.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="The `l1` share of `elastic_net`.")
    lam: float | None = Field(None, alias="lambda", ge=0, description="Give this or `C`; else C is 1.")
    C: float | None = Field(None, gt=0, title="C", description="As in LIBSVM and scikit-learn.")
    intercept: bool = Recipe.intercept
    multiclass: Literal["auto", "softmax", "ovr"] = "auto"
    solver: Solver = "auto"
    epsilon: float = Field(
        Recipe.epsilon, gt=0, description="Stop when duality gap / objective is this small."
    )
    max_seconds: float = Field(Recipe.max_seconds, gt=0)
    max_epochs: int | None = Field(None, ge=1, lt=2**63, description="A budget of passes over the rows.")
    seed: int = Field(Recipe.seed, ge=0, lt=2**63)

    @field_validator("lam", mode="before")
    @classmethod
    def _not_auto(cls, lam: Any) -> Any:
        if lam == "auto":
            raise ValueError('"auto" is not available. Give a number or `C`, or leave it out for C = 1')
        return lam

    def roles(self) -> Roles:
        return Roles(self.target, self.ignore, self.weight, self.class_weight)

    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.__dataclass_fields__})

    def as_used(self, recipe: Recipe, fit: Fit, scale: str) -> "Spec":
        """With every choice that was left open filled in, so that posting it trains the same model."""
        chosen = {
            "loss": recipe.loss,
            "penalty": recipe.penalty,
            "l1_ratio": recipe.l1_ratio,
            "multiclass": recipe.multiclass,
            "lam": fit.lam if self.C is None else None,
            "solver": fit.solver,
            "scale": scale,
        }
        return self.model_copy(update=chosen)
