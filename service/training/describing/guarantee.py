"""From the rows that were set aside to a model's cutoff, and its promise in words."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskmin.service.data.messages import show
from riskmin.service.models.evaluation import novelty_of
from riskmin.service.models.prediction import score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import Guaranteed
from riskmin.service.schemas.spec import Guarantee
from riskmin.service.training.planning.guarantee import rows_for, witnesses
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases as of_cases
from riskmin.solvers.core import guarantees
from riskmin.solvers.core.decisions import support, supports
from riskmin.solvers.core.errors import Infeasible
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import HeldOut

_CHUNK_SCORES = 2**20
_MOST_REHEARSED = 5000  # training rows, where none were held out


def guaranteed(plan: Plan, asked: Guarantee, trained: TrainedModel, held: HeldOut | None) -> TrainedModel:
    """The rows are scored just as new ones will be."""
    _check_validation_rows(plan, trained)
    model, positive = trained.model, trained.target.rule.positive
    cases = witnesses(asked, plan.examples.labels, plan.found, positive, plan.spec.seed)
    own = _scored(plan, trained, rows := np.flatnonzero(cases), cases[rows])
    if asked.recall is not None:
        of_positive = support(own.scores, model.probabilities(own.scores), positive)
        figures = {"cutoff": guarantees.for_recall(of_positive, own.cases, asked.recall, asked.sureness)}
    elif asked.sets is not None:
        cutoff = guarantees.for_sets(_support_of(own.labels, model, own.scores), own.cases, asked.sets)
        sizes = _by_row(model, own.scores, lambda figures, _: (figures >= cutoff).sum(axis=1))
        figures = {"cutoff": cutoff, "set_size": float(np.average(sizes, weights=own.cases))}
    else:
        if held is None:  # training rows flatter the model, which costs power and not validity
            rows = of_cases.some_rows(plan.examples.cases, _MOST_REHEARSED)
            held = _scored(plan, trained, rows, plan.examples.cases[rows])
        figures = _for_error_rate(plan, asked, model, own, held)
    words = {"statement": _statement(asked, trained), "assumes": _assumptions(plan, asked)}
    confidence = None if asked.sets else asked.sureness
    fields = asked.model_dump() | figures | words | {"confidence": confidence, "rows": int(cases.sum())}
    return replace(trained, target=trained.target.promising(Guaranteed.model_validate(fields)))


def _check_validation_rows(plan: Plan, trained: TrainedModel) -> None:
    """A dataset that repeats the training rows repeats those set aside too, and it helps choose the model."""
    if plan.held_dataset:
        other, examples = plan.held_dataset
        if (novelty := novelty_of(trained, other, examples.labels, examples.cases)[1]).is_flattering:
            raise Infeasible(
                f"guarantee: validation.dataset_id repeats {novelty.seen_rows} training rows, so it may hold "
                "those that are set aside too, which would void the promise. Validate on other rows, or with "
                "folds."
            )


def _for_error_rate(
    plan: Plan, asked: Guarantee, model: Model, own: HeldOut, held: HeldOut
) -> dict[str, float]:
    def judged(rows: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        answers = model.decide(rows.scores)
        return _support_of(answers, model, rows.scores), answers != rows.labels

    assert asked.error_rate
    rehearsal = guarantees.Rehearsal.of(*judged(held), held.split.evened(held.cases))
    sureness, is_wrong = judged(own)
    cutoff = guarantees.for_error_rate(
        sureness, is_wrong, own.cases, rehearsal, asked.error_rate, asked.sureness
    )
    if cutoff is not None:
        answered = {"answered": float(np.average(sureness >= cutoff, weights=own.cases))}
        return answered | ({"cutoff": cutoff} if math.isfinite(cutoff) else {})
    if math.isfinite(needed := rehearsal.cases_needed(asked.error_rate, asked.sureness)):
        why = (
            f"About {rows_for(max(needed, 2 * own.cases.sum()), asked, plan.found)} rows like these would do"
        )
    else:
        why = f"Even its surest answers seem wrong {rehearsal.error_rates.min():.1%} of the time"
    better = "a better model" if model.has_probabilities else "with calibration (`calibrate`)"
    raise Infeasible(
        f"guarantee: the {own.cases.sum()} cases that were set aside cannot show an error rate of "
        f"{asked.error_rate:g}. {why}. Add rows, allow a higher error_rate, or train {better}."
    )


def _scored(plan: Plan, trained: TrainedModel, rows: np.ndarray, cases: np.ndarray) -> HeldOut:
    scores, _ = score(trained, plan.dataset.of_rows(rows))
    return HeldOut(scores, plan.examples.labels[rows], cases, cases, scores[:, 0], plan.found.split[rows])


def _by_row(model: Model, scores: np.ndarray, work: Callable[[np.ndarray, slice], np.ndarray]) -> np.ndarray:
    chunks = threads.chunks(len(scores), 1 + _CHUNK_SCORES // scores.shape[1])
    return np.concatenate([work(supports(model, scores[rows]), rows) for rows in chunks])


def _support_of(codes: np.ndarray, model: Model, scores: np.ndarray) -> np.ndarray:
    return _by_row(model, scores, lambda figures, rows: figures[np.arange(len(figures)), codes[rows]])


def _statement(asked: Guarantee, trained: TrainedModel) -> str:
    if asked.sets is not None:
        return f"On average, at least {_percent(asked.sets)} of new rows have their true class in their set."
    if asked.recall is not None:
        label = show(trained.classes[trained.target.rule.positive])
        promise = f"at least {_percent(asked.recall)} of new rows with the label {label} are found"
    else:
        promise = (
            f"at most {_percent(asked.error_rate or 0)} of the new rows that get an answer get a wrong one"
        )
    return f"With {_percent(asked.sureness)} confidence, {promise}."


def _assumptions(plan: Plan, asked: Guarantee) -> str:
    found, row = plan.found, "row" if asked.recall is None else "positive row"
    said = ["New rows are drawn as the dataset's were, and independently."]
    if found.group:
        said = [
            f"New groups of {show(found.group)} are drawn as the dataset's were, and independently. The "
            f"promise is for one {row} taken at random from a new group, so a large group counts no more "
            "than a small one."
        ]
    elif found.split.units is not None:
        said.append("A row and its copies count once.")
    if found.split.times is not None:
        said.append(
            "The latest rows were set aside. The promise holds only if the future is like them, and their "
            "errors do not run in streaks. No data can show that, so evaluate the model as labels arrive."
        )
    if plan.held_dataset:
        said.append(f"The validation dataset shares no {'group' if found.group else 'row'} with the dataset.")
    if plan.roles.weight and not plan.roles.weight_counts:
        said.append("The weights shape the model, but the promise counts each row once.")
    return " ".join(said)


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"
