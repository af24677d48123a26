"""From a plan to a trained model, and all that the API says about it."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from service.data.dataset import public_type
from service.models.evaluation import summarise
from service.models.trained import TrainedModel
from service.schemas.models import Metrics
from service.schemas.spec import Spec
from service.training.features import encode, validation_rows
from service.training.plan import Plan
from service.training.translation import as_used
from solvers.core.results import Fit, Notice
from solvers.core.run import Run
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Shelf
from solvers.training import train


class DescribedModel(NamedTuple):
    trained: TrainedModel
    description: dict[str, Any]
    metrics: dict[str, Any]


def fit_plan(plan: Plan, shelf_for: Callable[[Features], Shelf], run: Run) -> DescribedModel:
    whole = encode(plan, shelf_for, run.memory)
    validation, held_warnings = validation_rows(plan, whole)
    fit = train(whole.data, plan.settings, validation, run)
    trained = TrainedModel.from_fit(fit, whole.encoder, plan.examples, plan.spec.target)
    warnings = [*plan.examples.warnings, *whole.warnings, *held_warnings, *fit.warnings]
    description = _describe(plan.spec, trained, fit, warnings)
    if held := fit.held_out:
        description["validation"] = summarise(trained, held.scores, held.labels, held_warnings)
    return DescribedModel(trained, description, Metrics(**asdict(fit.metrics)).model_dump())


def _describe(spec: Spec, trained: TrainedModel, fit: Fit, warnings: list[Notice]) -> dict[str, Any]:
    return {
        "name": spec.name,
        "spec": as_used(spec, fit, trained.encoder).model_dump(),
        "classes": trained.classes,
        "inputs": [public_type(kind) | {"name": name} for name, kind in trained.encoder.inputs],
        "solver": fit.solver,
        "solver_reason": fit.solver_reason,
        "lambda": fit.lam,
        "converged": fit.converged,
        "stop_reason": fit.stop_reason,
        "criterion": fit.criterion,
        "risk_bound": fit.risk_bound and fit.risk_bound._asdict(),
        "warnings": [notice.shown() for notice in warnings],
    }
