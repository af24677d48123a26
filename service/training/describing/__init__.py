"""From a fit to a trained model, and all that the API says about it."""

import json
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.datasets.roles import counts_in, feature_columns, weights_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features import copies, fingerprints
from riskmin.service.data.features.fences import pulled_in
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.models import watching
from riskmin.service.models.evaluation import Novelty, novelty_of, summarise
from riskmin.service.models.seen import SeenRows
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import Metrics
from riskmin.service.targets.target import Target
from riskmin.service.training.describing import guarantee, leaks, listing, odds_ratios, profiling, review
from riskmin.service.training.fitting import Prepared
from riskmin.service.training.fitting.features import Encoded, features_of
from riskmin.service.training.planning.plan import Plan
from riskmin.service.training.planning.translation import as_used, roles
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.split import Split

# Folds' models learn from each other's rows, and differ from the final model. So a held-out error varies more
# than a count of mistakes does (Bates et al., 2024), except for a linear model of independent rows. In time,
# a streak may also outlast a span. Both factors were set on other seeds of benchmarks/honesty.py.
_WIDENING, _WIDENING_IN_TIME = 1.4, 2.0


class DescribedModel(NamedTuple):
    trained: TrainedModel
    description: dict[str, Any]
    metrics: dict[str, Any]


def described(plan: Plan, prepared: Prepared, fit: Fit, fair: Predictions | None = None) -> DescribedModel:
    """`fair` replaces the fit's own held-out predictions, where those would flatter it."""
    whole, _, held_warnings = prepared
    target, rule_warnings = plan.examples.target.fitted(plan.spec, fit)
    columns, known = plan.found.fingerprints or (None, None)
    hashes = copies.HashedRows.of(plan.dataset, plan.columns, known if columns == plan.columns else None)
    trained, leak_warnings = _trained(plan, whole, fit, target, _seen_rows(plan, hashes))
    if asked := plan.spec.guarantee:
        trained = guarantee.guaranteed(plan, asked, trained, fit.held_out)
        target = trained.target
        if fair and asked.recall:
            fair = Predictions.of(fit.model, fair.rows, target.rule, fair.probabilities)
    trained = replace(trained, odds_ratios=odds_ratios.worked_out(plan, whole.data, fit, trained))
    own = target.held_out(fit)
    warnings = [*plan.examples.warnings, *plan.warnings, *whole.warnings, *held_warnings]
    warnings += review.of_fit(fit, whole.preprocessor)
    warnings += [*leak_warnings, *rule_warnings, *review.warnings(plan, fair or own)]
    description = _describe(plan, trained, fit, warnings) | {"dataset_digest": _digest(plan, hashes)}
    if own:
        own = review.best_guide(plan, own)
        judged = review.best_guide(plan, fair) if fair else own
        summary = _summary(plan, trained, judged, held_warnings)
        description["validation"] = summary
        description["split"] = plan.found.shown(plan.held_dataset is not None, summary["error_rate"])
        trained = replace(trained, curves=target.curves(own))
        trained = replace(trained, held_out=listing.held_out_rows(plan, trained, judged))
    return DescribedModel(trained, description, asdict(Metrics(**asdict(fit.metrics))))


def _summary(plan: Plan, trained: TrainedModel, held: Predictions, warnings: list[Notice]) -> dict[str, Any]:
    split, novelty = as_sample(plan, trained, held.rows.split)
    return summarise(trained, held._replace(rows=held.rows._replace(split=split)), warnings, novelty)


def as_sample(plan: Plan, trained: TrainedModel, split: Split) -> tuple[Split, Novelty]:
    """What an interval must know of the held-out rows. A validation dataset is looked at as by /evaluate."""
    if not plan.held_dataset:
        is_stable = split.is_shuffle and trained.model.having(HasCoefficients)
        widening = 1.0 if is_stable else _WIDENING if split.times is None else _WIDENING_IN_TIME
        return split, Novelty(seen_rows=0, widening=widening)
    other, examples = plan.held_dataset
    split, novelty = novelty_of(trained, other, examples.labels, examples.cases)
    return split[examples.cases > 0], novelty


def _digest(plan: Plan, rows: copies.HashedRows) -> str:
    """From the fingerprints, so that it takes no second pass over the data."""
    own = fingerprints.with_labels(rows.fingerprints, plan.examples.labels)
    if plan.roles.weight is not None:
        own *= fingerprints.of_matrix(weights_in(plan.dataset, plan.roles.weight)[:, None]) | 1
    own.sort()
    digest = sha256(json.dumps(plan.examples.classes).encode())
    digest.update(own.data)
    return digest.hexdigest()[:32]


def _seen_rows(plan: Plan, rows: copies.HashedRows) -> SeenRows:
    examples, originals = plan.examples, plan.found.originals
    repeats = (examples if originals is None or plan.found.merges else examples.merged(originals)).repeats
    if plan.rows is not None:
        repeats = repeats * np.bincount(plan.rows, minlength=len(repeats))
    groups = fingerprints.of_groups(plan.dataset, plan.found.group)
    counts = counts_in(plan.dataset, plan.roles.weight) if plan.roles.weight_counts else None
    return SeenRows.of(rows.fingerprints, examples.labels, repeats, groups, counts)


def _trained(
    plan: Plan, whole: Encoded, fit: Fit, target: Target, seen_rows: SeenRows
) -> tuple[TrainedModel, list[Notice]]:
    """The model, with what it keeps of its training rows; and any leak that those show."""
    dataset, examples, (preprocessor, data, _) = plan.dataset, plan.examples, whole
    present = (
        np.flatnonzero(examples.cases) if plan.rows is None else plan.rows[examples.cases[plan.rows] > 0]
    )
    seen = profiling.sample(preprocessor, dataset, present, examples)
    preprocessor = preprocessor.with_ranges(
        profiling.ranges(preprocessor, pulled_in(dataset, plan.fences), present, data.features)
    )
    found = plan.found
    moving = watching.moving(preprocessor.source, seen.series.columns, found.time)
    sampling = profiling.sampling_of(seen, moving, examples.cases, found.split.units, bool(found.group))
    profile = profiling.profile(
        fit.model, seen, examples, data, partial(features_of, plan, whole), fit.held_out, sampling
    )
    rows, series = seen if examples.counts is None else seen.without_repeats()
    trained = TrainedModel(
        preprocessor=preprocessor,
        model=fit.model,
        settings=fit.settings,
        proof=fit.proof and fit.proof | {"labels": examples.labels, "row_weights": examples.row_weights},
        target=target,
        count_column=plan.roles.weight if plan.roles.weight_counts else None,
        lam=fit.lam,
        objective=fit.metrics.objective,
        duality_gap=fit.metrics.duality_gap,
        path=[point._asdict() for point in fit.path],
        profile=profile,
        seen=seen_rows,
        group=plan.found.group,
        time=plan.found.time,
    )
    return trained, list(leaks.warnings(preprocessor, series, examples.labels[rows], target.classes))


def asked_spec(plan: Plan) -> dict[str, Any]:
    """With the rows that it holds out."""
    return plan.spec.model_dump() | _held_out(plan, bool(plan.validation))


def used_spec(plan: Plan, fit: Fit, preprocessor: Preprocessor) -> dict[str, Any]:
    return as_used(plan.spec, fit, preprocessor, **_held_out(plan, fit.held_out is not None)).model_dump()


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
        "spec": used_spec(plan, fit, trained.preprocessor),
        **trained.target.description(),
        **trained.preprocessor.description(),
        "left_out": _left_out(plan),
        "solver": fit.solver,
        "solver_reason": fit.solver_reason,
        "lambda": fit.lam,
        "converged": fit.converged,
        "stop_reason": fit.stop_reason,
        "criterion": fit.criterion,
        "cluster": plan.cluster and plan.cluster.description(plan.spec.dataset_id),
        "risk_bound": fit.risk_bound and asdict(fit.risk_bound),
        "warnings": [notice.shown() for notice in warnings],
    }
