"""A spec's `positive`, `threshold` and `costs`: checking them, and making them the model's rule."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.examples import Examples, find_class
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.models.deciding import (
    check_threshold,
    check_two_classes,
    positive_code,
    unclear_threshold,
)
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.spec import Spec, ThresholdGoal
from riskmin.solvers.core import curves
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Notice

Costs = list[tuple[int, int, float]]  # true class, answer, cost

_MAJORITY = 0.6
_AFFIRMATIVE = Levels([1, True, "yes"])


def positive_of(spec: Spec, examples: Examples) -> int:
    """The position of the class of interest. By default the last, unless that is just the usual one."""
    classes = examples.classes
    if spec.positive is not None:
        return positive_code(spec.positive, classes)
    if len(classes) > 2 or examples.shares[1] < _MAJORITY:
        return 1
    if _AFFIRMATIVE.find(str(classes[1]).lower()) is not None:
        return 1
    if isinstance(spec.threshold, float):
        raise unclear_threshold(classes)
    return 0


def chooses_threshold(spec: Spec) -> bool:
    return _goal(spec) is not None


def _goal(spec: Spec) -> str | ThresholdGoal | None:
    return spec.threshold if isinstance(spec.threshold, str | ThresholdGoal) else None


def check(spec: Spec, classes: list[Label], has_probabilities: bool) -> Costs | None:
    """Returns the spec's costs, by the classes' positions."""
    if spec.threshold is not None:
        check_two_classes("threshold", classes)
    if isinstance(spec.threshold, float):
        check_threshold(spec.threshold, has_probabilities)
    if (costs := _costs(spec, classes)) is not None and not has_probabilities:
        raise Unsupported("costs need probabilities, which this model has only with calibrate.")
    return costs


def with_rule(
    trained: TrainedModel, spec: Spec, held: Predictions | None
) -> tuple[TrainedModel, list[Notice]]:
    costs = check(spec, trained.classes, trained.model.has_probabilities)
    trained = replace(trained, positive_by_rarity=spec.positive is None and trained.rule.positive == 0)
    if (goal := _goal(spec)) is None:
        return replace(trained, threshold=cast(float | None, spec.threshold), costs=costs), []
    if not (curve := held and curves.thresholds(held)):
        message = "No threshold was chosen, as that takes held-out rows of both classes."
        return trained, [Notice("threshold_not_met", message)]
    chosen, warnings = _point(curve, goal), []
    if spec.weight is not None and spec.weight_counts is not True:
        message = (
            "The threshold meets its goal with each held-out row counted once, whatever its weight. If the "
            "weights are whole numbers that count cases, set weight_counts to true."
        )
        warnings.append(Notice("threshold_unweighted", message))
    warnings += _shortfall(curve, chosen, goal)
    return replace(trained, threshold=float(curve.threshold[chosen])), warnings


def _point(curve: curves.Thresholds, goal: str | ThresholdGoal) -> int:
    """The highest threshold that has the recall, or the one of most recall that has the precision."""
    if isinstance(goal, str):
        return int(curve.f1.argmax())
    if goal.recall is not None:
        return int(np.argmax(curve.recall >= min(goal.recall, curve.recall[-1])))
    return int(
        np.argmax(curve.recall * (curve.precision >= min(goal.precision or 0.0, curve.precision.max())))
    )


def _shortfall(curve: curves.Thresholds, chosen: int, goal: str | ThresholdGoal) -> Iterator[Notice]:
    for name, wanted in ({} if isinstance(goal, str) else goal.model_dump(exclude_none=True)).items():
        if (reached := getattr(curve, name)[chosen]) < wanted:
            yield Notice(
                "threshold_not_met",
                f"No threshold gives a {name} of {wanted:g} on the held-out rows. The chosen one comes "
                f"closest, with {reached:.3g}.",
            )


def _costs(spec: Spec, classes: list[Label]) -> Costs | None:
    if spec.costs is None:
        return None
    known, costs = Levels(classes), {}
    for true, by_answer in spec.costs.items():
        for answer, cost in by_answer.items():
            if (pair := (find_class(known, true, "costs"), find_class(known, answer, "costs"))) in costs:
                raise InvalidInput(
                    "bad_costs", f"costs: answering {show(answer)} for {show(true)} is named twice."
                )
            costs[pair] = cost
    return [(*pair, cost) for pair, cost in costs.items()]
