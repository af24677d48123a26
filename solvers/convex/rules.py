"""Which losses, penalties and solvers go together, and what an omitted one means."""

from dataclasses import replace

from riskmin.solvers.convex.registry import SOLVERS, Solver, is_certified
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.objective.names import L1_RATIOS, LOSS_TRAITS


def completed(settings: ConvexSettings, classes: int, default_loss: str) -> ConvexSettings:
    """With the loss, the penalty and `multiclass` filled in, and checked against each other."""
    named = SOLVERS.get(settings.solver)
    loss = settings.loss or (named.losses[0] if named else default_loss)
    penalty = settings.penalty or (
        "none" if LOSS_TRAITS[loss].scale_free else named.penalties[0] if named else "l2"
    )
    multiclass = settings.multiclass
    if multiclass == "auto":
        multiclass = "ovr" if loss != "logistic" else named.multiclass if named else "softmax"
    l1_ratio = settings.l1_ratio
    if penalty == "elastic_net" and l1_ratio is None:
        l1_ratio = L1_RATIOS[penalty]
    settings = replace(settings, loss=loss, penalty=penalty, multiclass=multiclass, l1_ratio=l1_ratio)
    _check_fields(settings, classes)
    return settings


def _check_fields(settings: ConvexSettings, classes: int) -> None:
    given = settings.strengths
    if LOSS_TRAITS[str(settings.loss)].scale_free and not (
        settings.feature_limit is not None
        or (settings.penalty == "none" and (not given or settings.lam == 0))
    ):
        able = ", ".join(name for name, solver in SOLVERS.items() if settings.loss in solver.losses)
        raise Unsupported(
            f"loss {settings.loss} has no scale, so it takes no lambda, and only penalty none, or l0 with "
            f"max_complexity. These solvers take it so: {able}."
        )
    settings.check_strength()
    if settings.feature_limit == 0:
        raise Unsupported("max_complexity counts features under penalty l0. Give 1 or more.")
    if settings.feature_limit is not None and settings.tags:
        raise Unsupported("penalty l0 takes no max_complexity for tags. Give lambda, or use penalty l1.")
    if settings.l1_ratio is not None and settings.penalty != "elastic_net":
        raise Unsupported(f"l1_ratio is for the penalty elastic_net, and the penalty is {settings.penalty}.")
    if settings.multiclass == "softmax" and settings.loss != "logistic":
        raise Unsupported(f"multiclass softmax needs the logistic loss. For {settings.loss}, use ovr.")
    has_probabilities = settings.loss == "logistic" and (settings.multiclass != "ovo" or classes == 2)
    if settings.metric == "log_loss" and not (has_probabilities or settings.calibrate):
        raise Unsupported(
            "validation.metric log_loss needs probabilities. For this model, turn on calibration "
            "(`calibrate`)."
        )
    certified = is_certified(str(settings.loss), str(settings.penalty)) and settings.lam != 0
    if settings.epsilon == "statistical" and not certified:
        raise Unsupported(
            'epsilon "statistical" bounds the duality gap, which needs a convex loss, a convex penalty '
            "and lambda above 0. Give a number."
        )


def describe_problem(settings: ConvexSettings, classes: int) -> str:
    penalty = "lambda 0" if settings.lam == 0 else f"penalty {settings.penalty}"
    softmax = classes > 2 and settings.multiclass == "softmax"
    return f"loss {settings.loss} with {penalty}" + " and multiclass softmax" * softmax


def check_solver(settings: ConvexSettings, classes: int, solvers: dict[str, Solver], model: str) -> None:
    """`solvers` are those that could train this model, and `model` describes it."""
    able = [name for name, solver in solvers.items() if solver.takes(settings)]
    asked = describe_problem(settings, classes)
    if not able:
        offers = "; ".join(
            f"{name} with {', '.join(solver.penalties)}"
            for name, solver in solvers.items()
            if settings.loss in solver.losses
        )
        raise Unsupported(f"No solver takes {asked}. These take that loss: {offers}.")
    if settings.solver != "auto" and settings.solver not in able:
        asked = asked if settings.solver in solvers else model
        raise Unsupported(f"solver {settings.solver} cannot take {asked}. These can: {', '.join(able)}.")
    if settings.solver == "interior_point" and settings.l1_ratio == 0:
        raise Unsupported("solver interior_point needs an l1 term. Give l1_ratio above 0, or use newton.")
    for option in settings.solver_options:
        having = [name for name, solver in SOLVERS.items() if option in solver.options]
        if settings.solver not in having:
            raise Unsupported(f"solver_options.{option} is for these solvers only: {', '.join(having)}.")
