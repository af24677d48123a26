"""Whether models are better than the first of them, on rows that none was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.cells.levels import Label, name_key
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.features import copies, fingerprints
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput, about
from riskmin.service.models.evaluation import Novelty, labelled, predictions_of, split_of, summarise
from riskmin.service.models.intervals import CONFIDENCE, paired
from riskmin.service.models.prediction import score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.comparisons import ComparedBy, Comparison
from riskmin.solvers.core.results import HeldOut, Notice
from riskmin.solvers.core.split import Split


class _Entrant(NamedTuple):
    """A model, and the rows as it reads them."""

    id: str
    trained: TrainedModel
    dataset: Dataset
    labels: np.ndarray
    knows: np.ndarray  # by row: it has that class
    seen: np.ndarray | None  # by row, if that can be known
    split: Split


def compare(
    models: Sequence[tuple[str, TrainedModel]],
    dataset: Dataset,
    metric: ComparedBy | None = None,
    label_map: Mapping[str, Label] | None = None,
) -> dict[str, Any]:
    """A Comparison of models, each given with its id."""
    first = models[0][1]
    _check_targets([trained for _, trained in models])
    count_column = next((trained.count_column for _, trained in models if trained.count_column), None)
    dataset, unlabelled = labelled(first, first.preprocessor.source.named(dataset), count_column)
    cases = counts_in(dataset, count_column)
    entrants = [_entrant(id, trained, dataset, cases, label_map) for id, trained in models]
    known = [each.seen for each in entrants if each.seen is not None]
    is_seen = np.any([np.zeros(dataset.rows, bool), *known], axis=0)
    is_foreign = ~np.any([each.knows for each in entrants], axis=0) & ~is_seen
    if not (kept := (cases > 0) & ~is_seen & ~is_foreign).any():
        raise InvalidInput(
            "no_unseen_rows",
            "No row is left to compare on: a model was trained on each, or on its group. Give rows that are "
            "new to all the models.",
        )
    metric = _metric(entrants, kept, metric)
    costs = next((own for each in entrants if (own := each.trained.target.rule.costs) is not None), None)
    judged = [_judged(each, cases, kept, metric, costs, label_map) for each in entrants]
    # Whichever model knows that the rows hang together, they do so for all.
    splits = [each.split[kept] for each in entrants if not each.split.is_shuffle] or [Split()]
    base, strata = judged[0][1], first.target.strata(_from_zero(entrants[0].labels[kept]))
    rows = HeldOut(base, strata, cases[kept], cases[kept], base)
    confidence, compared = 1 - (1 - CONFIDENCE) / (len(models) - 1), []  # Bonferroni's
    for (id, trained), (evaluation, losses) in zip(models, judged, strict=True):
        excess = radius = 0.0
        if trained is not first:
            stake = _stake(metric, rows, losses, costs)
            excess, radius = max(
                paired(losses - base, rows._replace(split=each), 1.0, stake, confidence) for each in splits
            )
        value = 0.0 - excess if metric == "auc" else excess
        difference = {"metric": metric, "value": value, "interval": (value - radius, value + radius)}
        verdict = "undecided" if abs(excess) <= radius else "better" if excess < 0 else "worse"
        compared.append(
            {"model_id": id, "evaluation": evaluation, "difference": difference, "verdict": verdict}
        )
    warnings = _warnings(entrants, metric, cases * kept, int(cases @ is_foreign))
    return Comparison.model_validate(
        {
            "rows": int(cases @ kept),
            "seen_rows": int(cases @ is_seen) if known else None,
            "unlabelled_rows": unlabelled,
            "models": compared,
            "warnings": [each.shown() for each in warnings],
        }
    ).model_dump(mode="json")


def seen_by(trained: TrainedModel, dataset: Dataset, parts: Sequence[np.ndarray]) -> np.ndarray:
    """The rows that a comparison on one of these masks would leave out for this model. All have labels.

    Each is judged alone: beside true copies, the twins that chance makes would pass for copies too.
    """
    source, is_seen = trained.preprocessor.source, np.zeros(dataset.rows, bool)
    if not trained.seen or source.reshapes(dataset):
        return is_seen
    rows, groups = copies.HashedRows(dataset, source), fingerprints.of_groups(dataset, trained.group)
    labels, cases = trained.target.known_in(dataset, None)[0], counts_in(dataset, trained.count_column)
    for part in parts:
        if (own := trained.seen.trained_on(rows, labels, cases * part, groups)) is not None:
            is_seen |= own & part
    return is_seen


def _check_targets(models: list[TrainedModel]) -> None:
    targets = {
        ("tags" if each.model.tags else "a class")
        + (f" for {show(name_key(each.target.column))}" if each.target.column else " for a matrix's rows")
        for each in models
    }
    if len(targets) > 1:
        message = f"The models answer {', and '.join(sorted(targets))}. Give models of one target."
        raise InvalidInput("other_targets", message)


def _entrant(
    id: str, trained: TrainedModel, dataset: Dataset, cases: np.ndarray, label_map: Mapping[str, Label] | None
) -> _Entrant:
    source, seen = trained.preprocessor.source, None
    with about(id):
        dataset = source.named(dataset)
        trained.preprocessor.encode(dataset, slice(0, 1))  # which says what is wrong with a misfit
        labels, knows = trained.target.known_in(dataset, label_map)
        rows = copies.HashedRows(dataset, source)
        if trained.seen and not source.reshapes(dataset):
            groups = fingerprints.of_groups(dataset, trained.group)
            seen = trained.seen.trained_on(rows, labels, cases, groups)
        split = split_of(trained, dataset, rows, _from_zero(labels), cases)
    return _Entrant(id, trained, dataset, labels, knows, seen, split)


def _from_zero(labels: np.ndarray) -> np.ndarray:
    """A class that the model lacks is -1."""
    return labels + 1 if labels.ndim == 1 else labels


def _metric(entrants: list[_Entrant], kept: np.ndarray, asked: ComparedBy | None) -> ComparedBy:
    models = [each.trained for each in entrants]
    first, have_all = models[0], all(each.knows[kept].all() for each in entrants)
    are_alike = have_all and all(each.classes == first.classes for each in models)
    has_log_loss = all(each.model.has_probabilities for each in models) and (
        are_alike if first.model.tags else have_all
    )
    has_costs = any(each.target.rule.costs is not None for each in models)
    has_two = not first.model.tags and len(first.classes) == 2 == len(np.unique(entrants[0].labels[kept]))
    is_possible, need = {
        "log_loss": (has_log_loss, "every model has a probability for every row's label"),
        "auc": (are_alike and has_two, "the models and the rows all have the same two classes"),
        "cost": (are_alike and has_costs, "a model has `costs`, and all have the rows' classes in one order"),
    }.get(asked or "", (True, ""))
    if not is_possible:
        raise InvalidInput("bad_metric", f"metric: {asked} works only if {need}. Ask for error_rate.")
    return asked or ("log_loss" if has_log_loss else "error_rate")


def _judged(
    entrant: _Entrant,
    cases: np.ndarray,
    kept: np.ndarray,
    metric: ComparedBy,
    costs: np.ndarray | None,
    label_map: Mapping[str, Label] | None,
) -> tuple[dict[str, Any] | None, np.ndarray]:
    """Its Evaluation, and each kept row's loss. It must answer all, or withholding would pay."""
    id, trained, dataset, labels, knows, seen, split = entrant
    with about(id):
        scores, warnings = score(trained, dataset)
    rows = HeldOut(scores, labels, cases, cases, scores[:, 0], split)
    own, notices = predictions_of(trained, dataset, rows, trained.target.rule, label_map)
    evaluation, novelty = None, Novelty(None if seen is None else 0)
    if (kept & knows).any():
        evaluation = summarise(trained, own.of_rows(kept & knows), warnings + notices, novelty)
    own = own.of_rows(kept)
    if metric == "log_loss" and trained.model.tags:  # of its own tags alone
        own = own._replace(rows=own.rows._replace(labels=labels[kept]))
    if metric == "cost":
        assert costs is not None
        return evaluation, costs[own.rows.labels, own.answers]
    losses = own.by_row(metric)
    assert losses
    return evaluation, losses.scores[:, 0]


def _stake(metric: ComparedBy, first: HeldOut, losses: np.ndarray, costs: np.ndarray | None) -> float:
    """By how much two models could differ on a case of a kind that the rows lack."""
    total = float(first.cases.sum())
    if metric == "auc":
        by_class = np.bincount(first.labels, first.cases)
        return total / by_class[by_class > 0].min()
    if metric == "log_loss":
        # The bolder model gains a little on most rows, and pays on a few. Twice its stake on a row gives
        # the radius that Wilson's interval has where such rows are absent.
        theirs, ours = (np.log(-np.expm1(-each) + total**-2) for each in (first.scores, losses))
        return max(1.0, 2 * float(np.average(np.abs(ours - theirs), weights=first.cases)))
    return 2 * float(np.ptp(costs)) if metric == "cost" and costs is not None else 1.0


def _warnings(
    entrants: list[_Entrant], metric: ComparedBy, cases: np.ndarray, foreign: int
) -> Iterator[Notice]:
    if ids := [each.id for each in entrants if each.seen is None]:
        yield Notice(
            "seen_rows_unknown",
            f"It is not known which rows {show_all(ids)} saw: a bundle, a model of an earlier release and "
            "pictures of another size cannot tell. If any of these were among them, the verdict is unfair.",
        )
    if foreign:
        message = f"{foreign} rows are left out, since no model has their label."
        yield Notice(
            "unknown_labels", f"{message} If they know it by another name, match the labels (`label_map`)."
        )
    for id, trained, dataset, _, knows, _, _ in entrants:
        if lacking := int(cases @ ~knows):
            message = f"{id} lacks the classes of {lacking} rows. They count as its mistakes"
            yield Notice("other_classes", f"{message} in the difference, and are not in its own figures.")
        if trained.group and dataset.kind == "table" and not dataset.find(trained.group):
            message = f"The dataset lacks {show(trained.group)}, by which {id} groups rows."
            yield Notice("no_group", f"{message} So the rows count as independent, and their groups as new.")
        if (guarantee := trained.target.guarantee) and guarantee.error_rate:
            yield Notice("answers_forced", f"{id} withholds unsure answers, but here it answers every row.")
    rules = {(each.trained.target.rule.threshold, repr(each.trained.target.rule.costs)) for each in entrants}
    if len(rules) > 1 and metric in ("log_loss", "auc"):
        yield Notice(
            "rules_ignored",
            "The models have different thresholds or costs, which only the error rate and the cost depend "
            "on. To compare their answers, judge by one of those (`metric` error_rate or cost).",
        )
