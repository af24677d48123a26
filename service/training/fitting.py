"""From a plan to a trained model, and all that the API says about it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from service.data.dataset import public_type
from service.models.evaluation import summarise
from service.models.trained import TrainedModel
from service.schemas.models import Metrics
from service.training import aggregation, outliers
from service.training.features import Encoded, encode, validation_rows
from service.training.plan import Plan
from service.training.translation import as_used, roles
from solvers.compute import threads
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
    run = run.child(seconds=plan.spec.max_seconds - run.seconds)
    with threads.checked_by(run.pulse):
        plan = _screened(plan)
        whole = encode(plan, shelf_for, run.memory)
        validation, held_warnings = validation_rows(plan, whole)
    fit = (
        train(whole.data, plan.settings, validation, run)
        if plan.rows is None
        else _fit_sample(plan, whole, run)
    )
    trained = TrainedModel.from_fit(fit, whole.encoder, plan.examples, roles(plan.spec))
    warnings = [*plan.examples.warnings, *plan.warnings, *whole.warnings, *held_warnings, *fit.warnings]
    description = _describe(plan, trained, fit, warnings)
    if held := fit.held_out:
        description["validation"] = summarise(trained, held, held_warnings)
    return DescribedModel(trained, description, Metrics(**asdict(fit.metrics)).model_dump())


def _screened(plan: Plan) -> Plan:
    """With outliers' rows left out, if they are to be, and with warnings about the data."""
    dropped, warnings = outliers.screen(plan)
    plan = plan._replace(warnings=(*plan.warnings, *warnings, *aggregation.warnings(plan)))
    if not len(dropped):
        return plan
    return plan._replace(
        spec=plan.spec.model_copy(update={"outliers": "drop"}), examples=plan.examples.without(dropped)
    )


def _fit_sample(plan: Plan, sample: Encoded, run: Run) -> Fit:
    """A bound for some of the rows is no bound for them all, so none is shown."""
    unproved: dict[str, Any] = {"duality_gap": None, "epsilon_reached": None}
    quiet = replace(run, on_progress=lambda progress: run.on_progress(replace(progress, **unproved)))
    fit = train(sample.data, plan.settings, (), quiet.without_helpers())
    metrics = replace(fit.metrics, **unproved)
    return replace(
        fit,
        metrics=metrics,
        proof={},
        risk_bound=None,
        held_out=None,
        criterion="none",
        stop_reason="max_seconds",
    )


def _describe(plan: Plan, trained: TrainedModel, fit: Fit, warnings: list[Notice]) -> dict[str, Any]:
    validation = plan.validation or plan.spec.validation
    return {
        "name": plan.spec.name,
        "spec": as_used(
            plan.spec, fit, trained.encoder, validation=validation and validation.model_dump()
        ).model_dump(),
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
