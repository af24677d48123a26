"""From a plan to a fit."""

from dataclasses import replace
from typing import Any, NamedTuple

from riskmin.service.training.fitting import aggregation, outliers
from riskmin.service.training.fitting.features import Encoded, encode, validation_rows
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.compute import threads
from riskmin.solvers.core.folds import Validation
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.training import train


class Prepared(NamedTuple):
    whole: Encoded
    validation: Validation
    held_warnings: list[Notice]


def prepare(plan: Plan, run: Run) -> Prepared:
    with threads.checked_by(run.pulse):
        whole = encode(plan, run.memory)
        return Prepared(whole, *validation_rows(plan, whole))


def fit_prepared(plan: Plan, prepared: Prepared, run: Run) -> Fit:
    if plan.rows is not None:
        return _fit_sample(plan, prepared.whole, run)
    return train(prepared.whole.data, plan.settings, prepared.validation, run)


def screened(plan: Plan) -> Plan:
    """With its outliers dealt with, and with warnings about the data."""
    return outliers.screen(plan._replace(warnings=(*plan.warnings, *aggregation.warnings(plan))))


def _fit_sample(plan: Plan, sample: Encoded, run: Run) -> Fit:
    """A bound for some of the rows is no bound for them all, so none is shown."""
    unproved: dict[str, Any] = {"duality_gap": None, "epsilon_reached": None}
    quiet = run.labelled(**unproved)
    fit = train(sample.data, plan.settings, run=quiet.without_helpers())
    metrics = replace(fit.metrics, **unproved)
    return replace(
        fit,
        metrics=metrics,
        proof={},
        risk_bound=None,
        held_out=None,
        held_probabilities=None,
        criterion="none",
        stop_reason="max_seconds",
    )
