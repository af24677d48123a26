"""A model as one that can do what a request asks, or else the refusal.

Programs rely on the error codes, which were named when only one family had each ability.
"""

from service.errors import Conflict, InvalidInput
from service.models.trained import TrainedModel
from solvers.core.model import Certifiable, Explains, HasCoefficients, HasImportances
from solvers.families.registry import FAMILIES


def with_coefficients(trained: TrainedModel) -> HasCoefficients:
    if able := trained.model.having(HasCoefficients):
        return able
    advice = " Its /importances ranks the columns." * bool(trained.model.having(HasImportances))
    raise Conflict(
        "not_linear", f"Only a {_able(HasCoefficients)} model has a weight for each feature.{advice}"
    )


def with_importances(trained: TrainedModel) -> HasImportances:
    if able := trained.model.having(HasImportances):
        return able
    raise Conflict(
        "not_a_forest",
        f"Only a {_able(HasImportances)} model has importances. "
        f"A {_able(HasCoefficients)} model has /coefficients.",
    )


def explainer(trained: TrainedModel) -> Explains:
    if not (able := trained.model.having(Explains)):
        message = f"explain is for {_able(Explains)} models, and this one is {trained.settings.family}."
    elif trained.model.in_pairs:
        message = "explain needs one score a class, and this model has one a pair (ovo)."
    else:
        return able
    raise InvalidInput("not_linear", message)


def with_certificate(trained: TrainedModel) -> Certifiable:
    if trained.duality_gap is not None and (able := trained.model.having(Certifiable)):
        return able
    raise Conflict(
        "no_certificate",
        f"This model has no duality gap, which exists only for a {_able(Certifiable)} model with a convex "
        "loss, a convex penalty and lambda above 0.",
    )


def _able(ability: type) -> str:
    return " or ".join(name for name, family in FAMILIES.items() if issubclass(family.model_class(), ability))
