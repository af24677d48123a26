"""From a plan to a trained model, and all that the API says about it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from service.data.features.encoder import Encoder
from service.models.evaluation import curves_of, summarise
from service.models.trained import TrainedModel
from service.schemas.models import Metrics
from service.training import aggregation, decisions, leaks, outliers, profiling, review
from service.training.features import Encoded, encode, features_of, provenance, validation_rows
from service.training.plan import Plan
from service.training.translation import as_used, roles
from solvers.compute import threads
from solvers.core.folds import Validation
from solvers.core.results import Fit, Notice
from solvers.core.run import Run
from solvers.core.verdicts import Verdicts
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Shelf
from solvers.training import train


class Prepared(NamedTuple):
    whole: Encoded
    validation: Validation
    held_warnings: list[Notice]


class DescribedModel(NamedTuple):
    trained: TrainedModel
    description: dict[str, Any]
    metrics: dict[str, Any]


def fit_plan(plan: Plan, shelf_for: Callable[[Features], Shelf], run: Run) -> DescribedModel:
    """The plan must have been `screened`."""
    prepared = prepare(plan, shelf_for, run)
    return described(plan, prepared, fit_prepared(plan, prepared, run))


def prepare(plan: Plan, shelf_for: Callable[[Features], Shelf], run: Run) -> Prepared:
    with threads.checked_by(run.pulse):
        whole = encode(plan, shelf_for, run.memory)
        return Prepared(whole, *validation_rows(plan, whole))


def fit_prepared(plan: Plan, prepared: Prepared, run: Run) -> Fit:
    if plan.rows is not None:
        return _fit_sample(plan, prepared.whole, run)
    return train(prepared.whole.data, plan.settings, prepared.validation, run, provenance(plan))


def described(plan: Plan, prepared: Prepared, fit: Fit) -> DescribedModel:
    whole, _, held_warnings = prepared
    trained, leak_warnings = _profiled(plan, whole, fit)
    chooses_by = _verdicts(trained, fit) if decisions.chooses_threshold(plan.spec) else None
    trained, rule_warnings = decisions.with_rule(trained, plan.spec, chooses_by)
    held = _verdicts(trained, fit)
    warnings = [*plan.examples.warnings, *plan.warnings, *whole.warnings, *held_warnings, *fit.warnings]
    warnings += [*leak_warnings, *rule_warnings, *review.warnings(plan, held)]
    description = _describe(plan, trained, fit, warnings)
    if held:
        description["validation"] = summarise(trained, held, held_warnings)
        trained = replace(trained, curves=curves_of(held))
    return DescribedModel(trained, description, Metrics(**asdict(fit.metrics)).model_dump())


def _verdicts(trained: TrainedModel, fit: Fit) -> Verdicts | None:
    return Verdicts.of(fit.model, fit.held_out, trained.rule, fit.held_chances) if fit.held_out else None


def _profiled(plan: Plan, whole: Encoded, fit: Fit) -> tuple[TrainedModel, list[Notice]]:
    """The model, with what it keeps of its training rows; and any leak that those show."""
    dataset, examples, (encoder, data, _) = plan.dataset, plan.examples, whole
    present = (
        np.flatnonzero(examples.cases) if plan.rows is None else plan.rows[examples.cases[plan.rows] > 0]
    )
    seen = profiling.sample(encoder, dataset, present, examples)
    encoder = encoder.with_ranges(profiling.ranges(encoder, dataset, present, data.features))
    trained = TrainedModel.from_fit(fit, encoder, examples, roles(plan.spec))
    profile = profiling.profile(
        fit.model, seen, examples, data, partial(features_of, plan, whole), fit.held_out
    )
    rows, readings = seen if examples.counts is None else seen.without_repeats()
    return replace(trained, profile=profile), list(leaks.warnings(encoder, readings, examples.labels[rows]))


def screened(plan: Plan) -> Plan:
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
    quiet = run.labelled(**unproved)
    fit = train(sample.data, plan.settings, (), quiet.without_helpers(), provenance(plan))
    metrics = replace(fit.metrics, **unproved)
    return replace(
        fit,
        metrics=metrics,
        proof={},
        risk_bound=None,
        held_out=None,
        held_chances=None,
        criterion="none",
        stop_reason="max_seconds",
    )


def asked_spec(plan: Plan) -> dict[str, Any]:
    """With the rows that it holds out."""
    return plan.spec.model_dump() | {"validation": _held_out(plan)}


def _held_out(plan: Plan) -> dict[str, Any] | None:
    validation = plan.validation or plan.spec.validation
    return None if validation is None else validation.model_dump() | {"metric": plan.settings.metric}


def used_spec(plan: Plan, fit: Fit, encoder: Encoder) -> dict[str, Any]:
    return as_used(plan.spec, fit, encoder, validation=_held_out(plan)).model_dump()


def _describe(plan: Plan, trained: TrainedModel, fit: Fit, warnings: list[Notice]) -> dict[str, Any]:
    return {
        "name": plan.spec.name,
        "spec": used_spec(plan, fit, trained.encoder),
        "classes": trained.classes,
        "positive": trained.positive,
        "threshold": trained.threshold,
        "inputs": trained.encoder.public_inputs(),
        "image_shape": trained.encoder.image_shape,
        "solver": fit.solver,
        "solver_reason": fit.solver_reason,
        "lambda": fit.lam,
        "converged": fit.converged,
        "stop_reason": fit.stop_reason,
        "criterion": fit.criterion,
        "cluster": plan.cluster and plan.cluster.description(plan.spec.dataset_id),
        "risk_bound": fit.risk_bound and fit.risk_bound._asdict(),
        "warnings": [notice.shown() for notice in warnings],
    }
