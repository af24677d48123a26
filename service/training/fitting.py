"""From a plan to a trained model, and all that the API says about it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.datasets.examples import feature_columns
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features import copies
from riskmin.service.data.features.encoder import Encoder
from riskmin.service.data.messages import show
from riskmin.service.models.evaluation import Novelty, curves_of, novelty_of, summarise
from riskmin.service.models.seen import SeenRows
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import Metrics
from riskmin.service.training import aggregation, decisions, leaks, outliers, profiling, review
from riskmin.service.training.features import Encoded, encode, features_of, to_learn_from, validation_rows
from riskmin.service.training.plan import Plan
from riskmin.service.training.translation import as_used, roles
from riskmin.solvers.compute import threads
from riskmin.solvers.core import metrics
from riskmin.solvers.core.folds import Validation
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Cache
from riskmin.solvers.training import train

# Folds' models learn from each other's rows, and differ from the final model. So a held-out error varies more
# than a count of mistakes does (Bates et al., 2024), except for a linear model of independent rows. In time,
# a streak may also outlast a span. Both factors were set on other seeds of benchmarks/honesty.py.
_WIDENING, _WIDENING_IN_TIME = 1.4, 2.0
_MOST_NAMED = 5  # features


class Prepared(NamedTuple):
    whole: Encoded
    validation: Validation
    held_warnings: list[Notice]


class StandIn(NamedTuple):
    """A candidate that would have won but for some parts of the held-out rows, and is judged on those."""

    fit: Fit
    parts: np.ndarray  # positions in `HeldOut.parts`


class DescribedModel(NamedTuple):
    trained: TrainedModel
    description: dict[str, Any]
    metrics: dict[str, Any]


def fit_plan(plan: Plan, cache_for: Callable[[Features], Cache], run: Run) -> DescribedModel:
    """The plan must have been `screened`."""
    prepared = prepare(plan, cache_for, run)
    return described(plan, prepared, fit_prepared(plan, prepared, run))


def prepare(plan: Plan, cache_for: Callable[[Features], Cache], run: Run) -> Prepared:
    with threads.checked_by(run.pulse):
        whole = encode(plan, cache_for, run.memory)
        return Prepared(whole, *validation_rows(plan, whole))


def fit_prepared(plan: Plan, prepared: Prepared, run: Run) -> Fit:
    if plan.rows is not None:
        return _fit_sample(plan, prepared.whole, run)
    return train(prepared.whole.data, plan.settings, prepared.validation, run)


def described(plan: Plan, prepared: Prepared, fit: Fit, stand_ins: Sequence[StandIn] = ()) -> DescribedModel:
    whole, _, held_warnings = prepared
    trained, leak_warnings = _profiled(plan, whole, fit)
    trained, rule_warnings = _with_rule(plan, trained, fit)
    own = _predictions(trained, fit)
    held = _without_luck(plan, trained, fit, own, stand_ins) if own and stand_ins else own
    warnings = [*plan.examples.warnings, *plan.warnings, *whole.warnings, *held_warnings]
    warnings += _with_separation(fit, whole.encoder)
    warnings += [*leak_warnings, *rule_warnings, *review.warnings(plan, held)]
    description = _describe(plan, trained, fit, warnings)
    if held and own:
        held = review.best_guide(plan, held)
        description["validation"] = summary = _summary(plan, trained, held, held_warnings)
        description["split"] = plan.found.shown(plan.held_dataset is not None, summary["error_rate"])
        trained = replace(trained, curves=curves_of(review.best_guide(plan, own) if stand_ins else held))
    return DescribedModel(trained, description, Metrics(**asdict(fit.metrics)).model_dump())


def _with_separation(fit: Fit, encoder: Encoder) -> list[Notice]:
    """The fit's warnings. Only the encoder knows the columns' names."""
    if fit.separating is None:
        return fit.warnings
    names = [
        f"column {show(column)}" + ("" if level is None else f" at {show(level)}")
        for column, level in encoder.describe(fit.separating[:_MOST_NAMED])
    ]
    more = f", and {len(fit.separating) - len(names)} more" * (len(fit.separating) > len(names))
    cause = ", ".join(names) + more or "several features together"
    message = (
        f"The classes are separated, in some rows or all, by {cause}. Without a penalty the weights grow "
        'without end. Set penalty to "l2", and leave lambda out.'
    )
    endless = Notice("not_converged", "The objective has no minimum. The model is the best one found.")
    others = [each for each in fit.warnings if each.code != endless.code]
    return [*others, Notice("separable", message), endless]


def _with_rule(plan: Plan, trained: TrainedModel, fit: Fit) -> tuple[TrainedModel, list[Notice]]:
    chooses_by = _predictions(trained, fit) if decisions.chooses_threshold(plan.spec) else None
    return decisions.with_rule(trained, plan.spec, chooses_by)


def _without_luck(
    plan: Plan, trained: TrainedModel, fit: Fit, own: Predictions, stand_ins: Sequence[StandIn]
) -> Predictions:
    """Scores and probabilities stay the winner's where a stand-in has none of their kind."""

    def places(ranks: np.ndarray) -> np.ndarray:
        return metrics.ranks_among(ranks, ranks)

    parts, scores, ranks = own.rows.parts(), own.rows.scores.copy(), places(own.rows.ranks)
    answers, probabilities = (
        own.answers.copy(),
        None if own.probabilities is None else own.probabilities.copy(),
    )
    for other, numbers in stand_ins:
        rival, _ = _with_rule(plan, replace(trained, model=other.model, threshold=None), other)
        if not (theirs := _predictions(rival, other)) or len(theirs.answers) != len(answers):
            continue
        rows = np.concatenate([parts[number].judged for number in numbers])
        answers[rows], ranks[rows] = theirs.answers[rows], places(theirs.rows.ranks)[rows]
        if probabilities is not None and theirs.probabilities is not None:
            probabilities[rows] = theirs.probabilities[rows]
        if other.settings.loss == fit.settings.loss and theirs.rows.scores.shape == scores.shape:
            scores[rows] = theirs.rows.scores[rows]
    return Predictions(own.rows._replace(scores=scores, ranks=ranks), answers, probabilities, own.positive)


def _predictions(trained: TrainedModel, fit: Fit) -> Predictions | None:
    held = fit.held_out
    return (
        Predictions.of(fit.model, held.as_in_file(), trained.rule, fit.held_probabilities) if held else None
    )


def _summary(plan: Plan, trained: TrainedModel, held: Predictions, warnings: list[Notice]) -> dict[str, Any]:
    """A validation dataset is looked at as /evaluate would."""
    if not plan.held_dataset:
        split = held.rows.split
        is_stable = split.is_shuffle and trained.model.having(HasCoefficients)
        widening = 1.0 if is_stable else _WIDENING if split.times is None else _WIDENING_IN_TIME
        return summarise(trained, held, warnings, Novelty(split, seen_rows=0, widening=widening))
    other, examples = plan.held_dataset
    novelty = novelty_of(trained, other, examples.labels, examples.cases)
    return summarise(trained, held, warnings, novelty._replace(split=novelty.split[examples.cases > 0]))


def _seen_rows(plan: Plan) -> SeenRows:
    columns, known = plan.found.fingerprints or (None, None)
    rows = copies.Rows.of(plan.dataset, plan.columns, known if columns == plan.columns else None)
    examples, originals = plan.examples, plan.found.originals
    repeats = (examples if originals is None or plan.found.merges else examples.merged(originals)).repeats
    if plan.rows is not None:
        repeats = repeats * np.bincount(plan.rows, minlength=len(repeats))
    return SeenRows.of(rows.fingerprints, plan.examples.labels, repeats)


def _profiled(plan: Plan, whole: Encoded, fit: Fit) -> tuple[TrainedModel, list[Notice]]:
    """The model, with what it keeps of its training rows; and any leak that those show."""
    dataset, examples, (encoder, data, _) = plan.dataset, plan.examples, whole
    present = (
        np.flatnonzero(examples.cases) if plan.rows is None else plan.rows[examples.cases[plan.rows] > 0]
    )
    seen = profiling.sample(encoder, dataset, present, examples)
    encoder = encoder.with_ranges(profiling.ranges(encoder, to_learn_from(plan), present, data.features))
    trained = TrainedModel.from_fit(fit, encoder, examples, plan.roles)
    profile = profiling.profile(
        fit.model, seen, examples, data, partial(features_of, plan, whole), fit.held_out
    )
    rows, readings = seen if examples.counts is None else seen.without_repeats()
    trained = replace(
        trained, profile=profile, seen=_seen_rows(plan), group=plan.found.group, time=plan.found.time
    )
    return trained, list(leaks.warnings(encoder, readings, examples.labels[rows]))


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


def asked_spec(plan: Plan) -> dict[str, Any]:
    """With the rows that it holds out."""
    return plan.spec.model_dump() | _held_out(plan, bool(plan.validation))


def used_spec(plan: Plan, fit: Fit, encoder: Encoder) -> dict[str, Any]:
    return as_used(plan.spec, fit, encoder, **_held_out(plan, fit.held_out is not None)).model_dump()


def _held_out(plan: Plan, has_figures: bool) -> dict[str, Any]:
    """The spec's fields that say how. A column that lacks values cannot be asked for, but is found again."""
    spec, found, table = plan.spec, plan.found, plan.dataset
    validation, named, use = plan.validation or spec.validation, {}, list(spec.use or ())
    if isinstance(table, TableDataset) and has_figures and not plan.held_dataset:
        own = {"group": found.group, "time": found.time}
        columns = {role: table.column(name, role) for role, name in own.items() if name is not None}
        is_whole = found.time is not None or found.split.times is None
        is_whole = is_whole and (found.split.times is None or bool(np.isfinite(found.split.times).all()))
        if is_whole and not any(column.missing for column in columns.values()):
            named = {role: name for role, name in own.items() if name is not None}
            use += [each.name for each in columns.values() if each in plan.columns and each.name not in use]
    if validation is None and not named:
        return {"validation": None}
    fields = (validation.model_dump() if validation else {}) | named | {"metric": plan.settings.metric}
    return {"validation": fields, "use": use or spec.use}


def _left_out(plan: Plan) -> list[dict[str, str]]:
    if not isinstance(table := plan.dataset, TableDataset):
        return []
    gone = {column.name for column in set(feature_columns(table, roles(plan.spec))) - set(plan.columns)}
    return [
        {"column": name, "reason": reason} for name, reason in plan.found.left_out.items() if name in gone
    ]


def _describe(plan: Plan, trained: TrainedModel, fit: Fit, warnings: list[Notice]) -> dict[str, Any]:
    return {
        "name": plan.spec.name,
        "spec": used_spec(plan, fit, trained.encoder),
        "classes": trained.classes,
        "positive": trained.positive,
        "threshold": trained.threshold,
        "inputs": trained.encoder.public_inputs(),
        "image_shape": trained.encoder.image_shape,
        "left_out": _left_out(plan),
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
