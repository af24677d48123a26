"""A model as one that can do what a request asks, or else the refusal.

Programs rely on the error codes, which were named when only one family had each ability.
"""

from typing import Any

from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.profile import Profile
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.core.model import Certifiable, HasCoefficients, HasEffects, HasImportances
from riskmin.solvers.families.registry import FAMILIES


def with_coefficients(trained: TrainedModel) -> HasCoefficients:
    if able := trained.model.having(HasCoefficients):
        return able
    advice = " GET /effects is the whole model." * bool(trained.model.having(HasEffects))
    advice += " GET /importances ranks the columns." * bool(trained.model.having(HasImportances))
    raise Conflict(
        "not_linear", f"Only a {_able(HasCoefficients)} model has a weight for each feature.{advice}"
    )


def with_importances(trained: TrainedModel) -> HasImportances:
    if able := trained.model.having(HasImportances):
        return able
    raise Conflict(
        "not_a_forest",
        f"Only a {_able(HasImportances)} model has importances. "
        f"A {_able(HasCoefficients)} model has GET /coefficients, and any model has POST /importances.",
    )


def with_effects(trained: TrainedModel) -> HasCoefficients | HasEffects:
    if able := trained.model.having(HasEffects) or trained.model.having(HasCoefficients):
        return able
    raise Conflict(
        "not_a_sum",
        f"Only a {_able(HasCoefficients, HasEffects)} model is a sum of effects. For any model, POST "
        "/effects gives the partial dependence on a dataset.",
    )


def explained_from_zero(trained: TrainedModel) -> HasCoefficients:
    if able := trained.model.having(HasCoefficients):
        return able
    raise InvalidInput(
        "not_linear",
        f"Only a {_able(HasCoefficients)} model is explained from zero, and this one is "
        f'{trained.settings.family}. Set explain_from to "average".',
    )


def check_one_score_a_class(trained: TrainedModel) -> None:
    if trained.model.in_pairs:
        raise InvalidInput(
            "not_linear", "explain needs one score a class, and this model has one a pair (ovo)."
        )


def check_telling_columns(trained: TrainedModel, asked: str) -> None:
    if trained.preprocessor.encodes_pictures:
        raise InvalidInput(
            "unsupported",
            f"{asked}: this model sees a picture only through its encoder, whose features stand for no "
            "pixels, and for nothing that could be named. To see what matters, cover a part of the picture "
            'and predict again, or train with encoder "none".',
        )


def profile(trained: TrainedModel) -> Profile:
    if trained.profile:
        return trained.profile
    advice = ' It can be explained with explain_from "zero".' * bool(trained.model.having(HasCoefficients))
    raise Conflict(
        "no_profile",
        "This model was stored by an earlier release, which kept no summary of the training rows, and its "
        f"dataset has been deleted. Train it again.{advice}",
    )


def curves(trained: TrainedModel) -> dict[str, Any]:
    if trained.curves is not None:
        return trained.curves
    raise Conflict(
        "no_curves",
        "This model has no curves: it had no held-out rows, or was stored by an earlier release. Train it "
        "again with `validation`.",
    )


def with_certificate(trained: TrainedModel) -> Certifiable:
    if trained.duality_gap is not None and (able := trained.model.having(Certifiable)):
        return able
    raise Conflict(
        "no_certificate",
        f"This model has no certificate, which exists only for a {_able(Certifiable)} model with a convex "
        "loss, a convex penalty and lambda above 0, and only on the server that trained it.",
    )


def _able(*any_of: type) -> str:
    return " or ".join(name for name, family in FAMILIES.items() if issubclass(family.model_class(), any_of))
