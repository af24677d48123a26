"""A logistic regression's odds ratios, in the user's own units and levels."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import units_of
from riskmin.service.data.features.columns.group import MISSING_LEVEL
from riskmin.service.data.messages import LONGEST_LIST, show, show_all
from riskmin.service.models import abilities
from riskmin.service.models.odds_ratios import obstacle
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets import select
from riskmin.service.training.planning import references
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.convex.likelihood import Likelihood
from riskmin.solvers.convex.wald import standard_errors
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.results import Fit, Notice

_Z = special.ndtri(0.975)
_MOST_LOG = 700.0  # of a float
_FEW_CLUSTERS, _FEW_CASES = 50, 10  # in all, and of the rarest class for each feature
_WITHHELD = {
    "collinearity": "These are constant or follow from each other, so the data cannot tell their effects "
    "apart: {}. Leave one out, by `ignore`.",
    "separation": "The classes are separated, in some rows or all, so these have no finite ratio: {}. Merge "
    "rare levels, choose another `reference`, or leave the column out.",
    "one_group": "These rest on a single group, whose noise cannot be measured: {}. Merge rare levels.",
    "overflow": "These have figures beyond what a number can hold: {}. Give the column a smaller unit.",
}


class _Sample(NamedTuple):
    """The file's rows that were trained on, cluster by cluster."""

    rows: np.ndarray  # of the features
    labels: np.ndarray
    weights: np.ndarray
    cases: np.ndarray
    clusters: np.ndarray | None


def worked_out(plan: Plan, data: TrainingSet, fit: Fit, trained: TrainedModel) -> dict[str, Any] | str | None:
    """See `TrainedModel.odds_ratios`."""
    if obstacle(trained):
        return None
    if fit.maximum is None or plan.rows is not None:
        return "cut_short"
    sample, (terms, of_features) = _sample(plan, data), _terms(data, trained)
    against, others = _sides(plan, trained, sample)
    of_scores = (np.eye(len(trained.classes))[:, others].T - np.eye(len(trained.classes))[against]).T
    of_scores = of_scores[-trained.model.score_count :]
    is_weighted = data.class_weights is not None or bool(plan.roles.weight and not plan.roles.weight_counts)
    kind = "clustered" if sample.clusters is not None else "sandwich" if is_weighted else "model"

    likelihood = Likelihood(data.features.values, *sample[:3], plan.spec.intercept)
    maximum, cases = likelihood.point(*fit.maximum), None if kind == "model" else sample.cases
    errors, *flags = standard_errors(likelihood, maximum, of_features, of_scores, cases, sample.clusters)
    logs = of_features.T @ abilities.with_coefficients(trained).coefficients()[0] @ of_scores
    divisors = np.broadcast_to(trained.preprocessor.scaling.divisor, len(of_features))
    with np.errstate(all="ignore"):
        ends = np.array([logs, logs - _Z * errors, logs + _Z * errors])
        ends /= divisors[of_features.argmax(axis=0), None]
        ratios, p_values = np.exp(ends), 2 * special.ndtr(-np.abs(logs) / errors)
    withheld = np.select([*flags, ~(np.abs(ends) < _MOST_LOG).all(axis=0)], list(_WITHHELD), "")

    items = []
    for side, other in enumerate(others):
        for at, term in enumerate(terms):
            (ratio, *interval), cause = ratios[:, at, side].tolist(), str(withheld[at, side])
            figures = {"odds_ratio": ratio, "interval": interval, "p_value": float(p_values[at, side])}
            figures = dict.fromkeys(figures) if cause else figures
            items.append(term | {"class": trained.classes[other], **figures, "withheld": cause or None})
    warnings = [*_named(items, len(others) > 1), *_doubts(plan, trained, sample, len(terms))]
    return {
        "items": items,
        "next": None,
        "against": trained.classes[against],
        "standard_errors": kind,
        "group": plan.found.group,
        "clusters": None if sample.clusters is None else int(sample.clusters[-1]) + 1,
        "cases": int(sample.cases.sum()),
        "warnings": [each.shown() for each in warnings],
    }


def _sample(plan: Plan, data: TrainingSet) -> _Sample:
    """Merged copies are parted again, since they may be of several groups."""
    found, table, units = plan.found, plan.dataset, data.split.units
    rows, weights, cases = np.arange(len(data.labels)), data.weights, data.cases
    if found.merges and found.originals is not None:
        rows, unmerged = found.originals, select(table, plan.roles, plan.job.limits)
        weights, cases = unmerged.row_weights * (weights[rows] > 0), unmerged.cases
    if found.group is not None and isinstance(table, TableDataset):
        units = units_of(table, table.column(found.group, "validation.group"))
    order, clusters = np.flatnonzero(weights), None
    if units is not None:
        order = order[np.argsort(units[order], kind="stable")]
        clusters = np.unique(units[order], return_inverse=True)[1]
    weights = weights[order] / weights.sum() * cases[order].sum()
    return _Sample(rows[order], data.labels[order], weights, cases[order], clusters)


def _terms(data: TrainingSet, trained: TrainedModel) -> tuple[list[dict[str, Any]], np.ndarray]:
    """What each ratio is of; and features x ratios, the weights that make it."""
    own, terms = trained.preprocessor, []
    reference_of = {int(level): each.reference for each in data.factors or () for level in each.features}
    contrasts, eye = [np.zeros((own.width, 0))], np.eye(own.width)
    for part in own.source.parts(np.arange(own.width)):
        column, levels = own.source.column_name(int(own.columns[part.first])), references.levels_of(part)
        for at, feature in enumerate(range(part.first, part.features.stop)):
            sides: tuple[Any, Any]
            if part.levels is None:  # a second feature flags a missing number
                sides, contrast = (MISSING_LEVEL if at else None, None), eye[feature]
            elif (reference := reference_of.get(feature, feature)) != feature:
                sides, contrast = (levels[at], levels[reference - part.first]), eye[feature] - eye[reference]
            else:
                continue
            terms.append({"column": column, "part": part.name, "level": sides[0], "reference": sides[1]})
            contrasts.append(contrast)
    return terms, np.column_stack(contrasts)


def _sides(plan: Plan, trained: TrainedModel, sample: _Sample) -> tuple[int, list[int]]:
    """The reference class, and the others."""
    against = references.stated(plan.spec, plan.dataset, plan.spec.target, trained.classes)
    if len(trained.classes) == 2:
        against = 1 - trained.target.rule.positive
    elif against is None:
        against = int(np.bincount(sample.labels, sample.cases).argmax())
    return against, [code for code in range(len(trained.classes)) if code != against]


def _named(items: list[dict[str, Any]], has_classes: bool) -> Iterator[Notice]:
    for code, message in _WITHHELD.items():
        names = dict.fromkeys(
            f"column {show(each['column'])}"
            + f" at {show(each['level'])}" * (each["level"] is not None)
            + f" against {show(each['reference'])}" * (each["reference"] is not None)
            + f" for class {show(each['class'])}" * (has_classes and code == "separation")
            for each in items
            if each["withheld"] == code
        )
        if names:
            more = f", and {len(names) - LONGEST_LIST} more" * (len(names) > LONGEST_LIST)
            yield Notice(code, message.format(", ".join(list(names)[:LONGEST_LIST]) + more))


def _doubts(plan: Plan, trained: TrainedModel, sample: _Sample, terms: int) -> Iterator[Notice]:
    """What a reader must know before quoting the figures."""
    if (rarest := int(np.bincount(sample.labels, sample.cases).min())) < _FEW_CASES * terms:
        yield Notice(
            "few_cases",
            f"The rarest class has {rarest} cases for {terms} ratios. With fewer than {_FEW_CASES} for each, "
            "ratios tend to lie too far from 1, and intervals may cover less often than they say.",
        )
    if sample.clusters is not None and plan.found.group is None:
        yield Notice(
            "copies",
            "Some rows are copies of others, so errors are clustered by them. If each is a case of its own, "
            'train with a plain shuffle (`validation.split` "rows").',
        )
    if sample.clusters is not None and (count := sample.clusters[-1] + 1) < _FEW_CLUSTERS:
        yield Notice(
            "few_groups",
            f"With only {count} groups, fewer than {_FEW_CLUSTERS}, intervals tend to be too narrow.",
        )
    if plan.found.split.times is not None:
        yield Notice(
            "ordered_in_time",
            "The rows are in time, and the intervals do not allow for streaks. To do so, name a column of "
            "long periods as validation.group.",
        )
    numbers = (each for each in plan.columns if each.type in ("number", "date", "vector"))
    if filled := [each.name for each in numbers if each.missing]:
        yield Notice(
            "filled_in",
            f"Missing cells of {show_all(filled)} count as the column's mean, and the intervals take that as "
            "known. No row was left out for them.",
        )
    if trained.preprocessor.fences:
        yield Notice("clipped", "Numbers were pulled in, so a number's ratio holds only between its fences.")
