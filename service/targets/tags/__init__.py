"""The target with any number of tags for each row. Labels and answers are booleans, rows x tags."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import FiniteFloat

from riskmin.service.data.cells.levels import Label
from riskmin.service.data.cells.tags import joined
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import Roles, check_total, counts_in, weights_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.predictions import DecisionFields
from riskmin.service.schemas.spec import Spec, ThresholdGoal
from riskmin.service.targets.classes import curves
from riskmin.service.targets.examples import Examples
from riskmin.service.targets.tags import figures, labelling
from riskmin.service.targets.target import Target, check_threshold
from riskmin.solvers.core import tagging, thresholds
from riskmin.solvers.core.checks import require
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.settings import FitSettings

STORED = ("classes", "shares", "threshold")
_FOR_CLASSES = ("positive", "costs", "class_weight", "min_probability", "guarantee")


def select(table: TableDataset, target: str, roles: Roles, limits: Limits) -> Examples:
    classes, labels = labelling.read(table, target, limits)
    warnings, weights = list(labelling.warnings(classes, labels)), None
    if roles.weight is not None:
        check_total(weights := weights_in(table, table.column(roles.weight, "weight").name))
        if not (present := figures.totals(labels, weights) > 0).all():
            absent = show_all(list(compress(classes, ~present)))
            warnings.append(Notice("weightless_class", f"Tags with no weight are left out: {absent}."))
            classes, labels = list(compress(classes, present)), labels[:, present]
    counted = labels if weights is None else labels[weights > 0]
    if (counted == counted[0]).all():
        own = f"the tags {show_all(classes)}" if classes else "no tags"
        raise InvalidInput("one_class", f"target: every row has {own}; training needs rows that differ.")
    counts = counts_in(table, roles.weight) if roles.weight_counts else None
    return Examples(Tags(target, classes), labels, weights, warnings, counts)


@dataclass(frozen=True, eq=False)
class Tags(Target):
    threshold: FiniteFloat | None = None  # one for all tags
    is_tuned: bool = False  # in this job, for the F1 of the held-out rows

    def labels_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None = None, advice: str | None = None
    ) -> np.ndarray:
        """Without `advice`, an unknown tag is left to `unknown_in`."""
        labels, unknown, _ = labelling.matched(dataset, self.column, self.classes, label_map or {})
        if unknown and advice:
            raise InvalidInput("unknown_label", f"No training row has the tags {show_all(unknown)}. {advice}")
        return labels

    def labelled(self, table: TableDataset) -> np.ndarray:
        cells, places = labelling.coded(table, self.column or "", self.classes)
        return np.array([cell is not None for cell in cells])[places]

    def unmatched_in(self, dataset: Dataset) -> list[Label]:
        return labelling.matched(dataset, self.column, self.classes, {})[1]

    def unknown_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None
    ) -> tuple[np.ndarray | None, list[Notice]]:
        _, unknown, labels = labelling.matched(dataset, self.column, self.classes, label_map or {})
        if not unknown:
            return None, []
        message = (
            f"{labels.any(axis=1).sum()} rows have tags that the model never saw: {show_all(unknown)}. They "
            "count as missed in the error rate and in F1. If the model knows them by other names, match "
            "the labels (`label_map`)."
        )
        return labels, [Notice("unknown_tags", message)]

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return tagging.strata(labels)

    def shares_in(self, labels: np.ndarray, cases: np.ndarray) -> list[float]:
        return np.minimum(figures.totals(labels, cases) / cases.sum(), 1.0).tolist()

    def settings_for(self, spec: Spec, settings: FitSettings) -> FitSettings:
        has_own = settings.loss is None or scoring_of(settings, len(self.classes)).has_probabilities
        _check_rule(spec, has_own or settings.calibrate)
        return settings

    def fitted(self, spec: Spec, fit: Fit) -> tuple[Self, list[Notice]]:
        _check_rule(spec, fit.model.has_probabilities)
        if isinstance(spec.threshold, float):
            return replace(self, threshold=spec.threshold), []
        if (held := self.held_out(fit)) and not isinstance(spec.threshold, ThresholdGoal):
            return replace(self, threshold=thresholds.best_threshold(held), is_tuned=True), []
        if spec.threshold is None:
            return self, []
        threshold, warnings = curves.chosen_threshold(spec, held and figures.as_pairs(held))
        return replace(self, threshold=threshold), warnings

    def held_out(self, fit: Fit) -> Predictions | None:
        """A threshold would flatter the rows that chose it."""
        held = super().held_out(fit)
        return held._replace(answers=thresholds.fair_answers(held)) if held and self.is_tuned else held

    @property
    def rule(self) -> Rule:
        return Rule(threshold=self.threshold)

    def rule_for(self, request: DecisionFields, model: Model) -> Rule:
        _check_rule(request, model.has_probabilities)
        return self.rule if request.threshold is None else Rule(threshold=request.threshold)

    def shown(self, answers: np.ndarray) -> list[Any]:
        return [list(compress(self.classes, row)) for row in answers.tolist()]

    def cells(self, answers: np.ndarray, spellings: pa.Array) -> pa.Array:
        return pa.array(map(joined, self.shown(answers)), pa.string())

    def tally(self, answers: np.ndarray) -> list[tuple[Label | None, int]]:
        totals = [*answers.sum(axis=0).tolist(), int((~answers.any(axis=1)).sum())]
        return [pair for pair in zip([*self.classes, None], totals, strict=True) if pair[1]]

    def figures(self, predictions: Predictions, with_lists: bool = True) -> dict[str, Any]:
        own = figures.of(predictions, np.array(self.shares))
        return own if with_lists else own | {"support": [], "precision": [], "recall": []}

    def curves(self, predictions: Predictions) -> dict[str, Any]:
        return curves.of(figures.as_pairs(predictions))

    def review(self, held: Predictions, spec: Spec) -> Iterator[Notice]:
        return figures.review(held)

    def differences(self, old: Target) -> Iterator[Notice]:
        if old.classes != self.classes:
            new, before = show_all(self.classes), show_all(old.classes)
            yield Notice("other_classes", f"The new model has the tags {new}, and the old had {before}.")

    def description(self) -> dict[str, Any]:
        return {"classes": self.classes, "tags": True, "positive": None, "threshold": self.threshold}

    def stored(self) -> dict[str, Any]:
        return {"target": self.column, "tags": True} | {name: getattr(self, name) for name in STORED}

    def check(self, limits: Limits) -> None:
        classes, count = self.classes, len(self.classes)
        require(0 < len(set(classes)) == count <= limits.classes, "the tags are too few or too many")
        require(all(type(each) is str and each for each in [*classes, self.column]), "a tag is no string")
        require(len(self.shares or ()) == count, "the shares are of other tags")


def _check_rule(asked: Spec | DecisionFields, has_probabilities: bool) -> None:
    for name in _FOR_CLASSES:
        if getattr(asked, name, None) is not None:
            raise InvalidInput(
                f"bad_{name}",
                f"{name} is for a choice of one class, and each tag is answered on its own. Leave it out. "
                "A lower `threshold` finds more tags, and a higher one only the surest.",
            )
    check_threshold(asked.threshold, has_probabilities)
