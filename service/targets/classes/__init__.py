"""The target with one class for each row. Labels and answers are positions in `classes`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self, cast

import numpy as np
import pyarrow as pa
from pydantic import Field, FiniteFloat

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.labels import check_count, distinct_labels, has_label
from riskmin.service.data.datasets.roles import Roles, counts_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.models import Guaranteed
from riskmin.service.schemas.predictions import DecisionFields
from riskmin.service.schemas.spec import Spec
from riskmin.service.targets.classes import curves, figures, labelling
from riskmin.service.targets.classes.labelling import find_class
from riskmin.service.targets.examples import Examples
from riskmin.service.targets.target import Target, check_threshold
from riskmin.solvers.core.checks import require
from riskmin.solvers.core.decisions import UNANSWERED, Rule
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.settings import FitSettings

Costs = list[tuple[int, int, Annotated[float, Field(ge=-1e15, le=1e15)]]]  # true class, answer, cost

STORED = ("classes", "shares", "threshold", "costs", "positive_by_rarity")
_MAJORITY = 0.6
_AFFIRMATIVE = Levels([1, True, "yes"])


def select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    classes, labels = distinct_labels(dataset, roles.target)
    check_count(classes, limits.classes)
    weights, class_weights = labelling.weights(dataset, roles, classes, labels)
    warnings = list(labelling.warnings(classes, dataset.rows))
    # A row of weight 0 counts as absent, so a class made of such rows is no class.
    if weights is not None and not (present := np.bincount(labels, weights, len(classes)) > 0).all():
        absent = show_all([classes[code] for code in np.flatnonzero(~present)])
        warnings.append(Notice("weightless_class", f"Labels with no weight are left out: {absent}."))
        classes = [classes[code] for code in np.flatnonzero(present)]
        labels = np.where(present, present.cumsum() - 1, 0).astype(np.int32)[labels]
        class_weights = None if class_weights is None else class_weights[present]
    if len(classes) < 2:
        rows = "row" if weights is None else "row with a weight above 0"
        raise InvalidInput(
            "one_class", f"target: every {rows} has the label {show(classes[0])}; training needs two classes."
        )
    counts = counts_in(dataset, roles.weight) if roles.weight_counts else None
    own = Classes(roles.target, classes), labels, weights, warnings, counts, class_weights
    return Examples(*own, is_balanced=roles.class_weight == "balanced")


@dataclass(frozen=True, eq=False)
class Classes(Target):
    positive_code: int = 1  # it is stored with the model's settings
    positive_by_rarity: bool = False  # nobody named `positive`, and it is not the last class
    threshold: FiniteFloat | None = None
    costs: Costs | None = None  # those that the spec gave

    def labels_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None = None, advice: str | None = None
    ) -> np.ndarray:
        return labelling.matched(dataset, self.column, self.classes, label_map or {}, advice)

    def labelled(self, table: TableDataset) -> np.ndarray:
        return has_label(table, self.column or "", self.classes)

    def unmatched_in(self, dataset: Dataset) -> list[Label]:
        return labelling.unmatched(dataset, self.column, self.classes)

    def known_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        labels = labelling.matched(dataset, self.column, self.classes, label_map or {}, None, needs_all=False)
        return labels, labels >= 0

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def shares_in(self, labels: np.ndarray, cases: np.ndarray) -> list[float]:
        totals = np.bincount(labels, cases, len(self.classes))
        return (totals / totals.sum()).tolist()

    def settings_for(self, spec: Spec, settings: FitSettings) -> FitSettings:
        """A family without a loss is taken to give probabilities."""
        has_own = settings.loss is None or scoring_of(settings, len(self.classes)).has_probabilities
        self._check_rule(spec, has_own or settings.calibrate)
        return replace(settings, positive_code=self._positive_for(spec))

    def fitted(self, spec: Spec, fit: Fit) -> tuple[Self, list[Notice]]:
        self._check_rule(spec, fit.model.has_probabilities)
        code = fit.settings.positive_code
        own = replace(self, positive_code=code, positive_by_rarity=spec.positive is None and code == 0)
        if not spec.chooses_threshold:
            return replace(own, threshold=cast(float | None, spec.threshold), costs=self._costs_in(spec)), []
        threshold, warnings = curves.chosen_threshold(spec, own.held_out(fit))
        return replace(own, threshold=threshold), warnings

    def promising(self, guarantee: Guaranteed) -> Self:
        threshold = guarantee.cutoff if guarantee.recall else self.threshold
        return replace(self, guarantee=guarantee, threshold=threshold)

    @cached_property
    def rule(self) -> Rule:
        if self.costs is None:
            return Rule(self.positive_code, self.threshold, self.positive_code)
        costs = 1.0 - np.eye(len(self.classes))
        for true, answer, cost in self.costs:
            costs[true, answer] = cost
        return Rule(self.positive_code, costs=costs)

    def rule_for(self, request: DecisionFields, model: Model) -> Rule:
        if not (guarantee := self.guarantee):
            return self._asked_for(request, model)
        if guarantee.sets:
            return self._asked_for(request, model)._replace(least_in_set=guarantee.cutoff)
        for name in ("threshold", "min_probability"):
            if getattr(request, name) is not None:
                raise InvalidInput(
                    f"bad_{name}",
                    f"{name} would void the model's guarantee of its {guarantee.kind}. Leave it out, or "
                    "train a model without `guarantee`.",
                )
        rule = self._asked_for(request, model)
        return rule._replace(min_probability=guarantee.cutoff) if guarantee.error_rate else rule

    def _asked_for(self, request: DecisionFields, model: Model) -> Rule:
        rule = self.rule
        if request.positive is not None:  # the model's own threshold stays with the model's own `positive`
            rule = rule._replace(positive=self._find_positive(request.positive))
        if request.threshold is not None:
            self._check_threshold(request.threshold, model.has_probabilities)
            if request.positive is None and self.positive_by_rarity:
                raise self._unclear_threshold()
            rule = Rule(rule.positive, request.threshold, rule.positive)
        if request.min_probability is None:
            return rule
        if not model.has_probabilities:
            advice = "Train it with calibration (`calibrate`)."
            raise InvalidInput(
                "no_probabilities", f"min_probability: this model has no probabilities. {advice}"
            )
        if rule.threshold is not None or rule.costs is not None:
            raise InvalidInput(
                "bad_min_probability",
                "min_probability: with a threshold or costs it would silence only the rare class. Leave it "
                "out, or train with a `guarantee` in their place: of an error_rate to withhold unsure "
                "answers, or of a recall to find that class.",
            )
        return rule._replace(min_probability=request.min_probability)

    def shown(self, answers: np.ndarray) -> list[Any]:
        return [None if code == UNANSWERED else self.classes[code] for code in answers.tolist()]

    def cells(self, answers: np.ndarray, spellings: pa.Array) -> pa.Array:
        return spellings.take(pa.array(answers, mask=answers == UNANSWERED))

    def tally(self, answers: np.ndarray) -> list[tuple[Label | None, int]]:
        totals = Counter(answers.tolist()) if len(answers) != 1 else {answers.item(): 1}
        return [(None if code == UNANSWERED else self.classes[code], count) for code, count in totals.items()]

    def figures(self, predictions: Predictions, with_lists: bool = True) -> dict[str, Any]:
        own = figures.of(predictions, len(self.classes), self.shares, self.rule.costs, with_lists)
        return own | {"positive": self._label_of_two(predictions.positive)}

    def curves(self, predictions: Predictions) -> dict[str, Any]:
        return curves.of(predictions)

    def review(self, held: Predictions, spec: Spec) -> Iterator[Notice]:
        return figures.review(held, self, spec)

    def differences(self, old: Target) -> Iterator[Notice]:
        was, now = (each.description().get("positive") for each in (old, self))
        if list(map(repr, old.classes)) != list(map(repr, self.classes)):  # in Python, True == 1
            new, before = show_all(self.classes), show_all(old.classes)
            yield Notice("other_classes", f"The new model has the classes {new}, and the old had {before}.")
        elif was != now:
            outcome = "be refused" if self.positive_by_rarity else "mean the reverse"
            yield Notice(
                "other_threshold",
                f"The new model's `positive` is {show(now)}, and the old's was {show(was)}. A caller's "
                f"`threshold` would {outcome}. Train it with the old `positive`.",
            )
        had, has = (each.guarantee and each.guarantee.kind for each in (old, self))
        if had and had != has:
            yield Notice("other_guarantee", f"Only the old model has a guarantee of its {had}.")
        if has and has not in (had, "sets"):
            nulls = "gives no answer (`null`) where it is unsure, and " * (has == "error_rate")
            message = f"For its guarantee, the new model {nulls}refuses a `threshold` or `min_probability`."
            yield Notice("other_guarantee", message)

    def description(self) -> dict[str, Any]:
        positive = self._label_of_two(self.positive_code)
        return {"classes": self.classes, "positive": positive, "threshold": self.threshold} | self._promise

    def stored(self) -> dict[str, Any]:
        return {"target": self.column} | {name: getattr(self, name) for name in STORED} | self._promise

    @property
    def _promise(self) -> dict[str, Any]:
        return {"guarantee": self.guarantee and self.guarantee.model_dump()}

    def check(self, limits: Limits) -> None:
        classes, count = self.classes, len(self.classes)
        require(2 <= len(set(classes)) == count <= limits.classes, "the classes are too few or too many")
        require(len(set(map(type, classes))) == 1, "the classes are of several types")
        require(all(abs(each) < 2**63 for each in classes if type(each) is int), "a class is too large")
        require(self.shares is None or len(self.shares) == count, "the shares are of other classes")
        require(self.threshold is None or count == 2, "a threshold is for two classes")
        codes = (code for *pair, _ in self.costs or () for code in pair)
        require(all(0 <= code < count for code in codes), "a cost is of no class")
        if own := self.guarantee:
            require(bool(own.error_rate) or own.cutoff is not None, "the guarantee has no cutoff")
            rule = own.cutoff if own.recall else None, None
            require(bool(own.sets) or (self.threshold, self.costs) == rule, "the rule voids the guarantee")

    def _label_of_two(self, code: int) -> Label | None:
        return self.classes[code] if len(self.classes) == 2 else None

    def _positive_for(self, spec: Spec) -> int:
        """By default the last class, unless that is just the usual one."""
        if spec.positive is not None:
            return self._find_positive(spec.positive)
        assert self.shares
        is_usual = len(self.classes) == 2 and self.shares[1] >= _MAJORITY
        if not is_usual or _AFFIRMATIVE.find(str(self.classes[1]).lower()) is not None:
            return 1
        if isinstance(spec.threshold, float):
            raise self._unclear_threshold()
        return 0

    def _find_positive(self, label: Label) -> int:
        self._check_two_classes("positive")
        return find_class(Levels(self.classes), label, "positive")

    def _check_rule(self, spec: Spec, has_probabilities: bool) -> None:
        if spec.guarantee and spec.guarantee.recall and len(self.classes) > 2:
            raise Unsupported("guarantee.recall is for two classes. With more, ask for error_rate or sets.")
        if spec.threshold is not None:
            self._check_threshold(spec.threshold, has_probabilities)
        if self._costs_in(spec) is not None and not has_probabilities:
            raise Unsupported(
                "costs need probabilities, which this model has only with calibration (`calibrate`)."
            )

    def _check_threshold(self, threshold: object, has_probabilities: bool) -> None:
        self._check_two_classes("threshold")
        check_threshold(threshold, has_probabilities)

    def _check_two_classes(self, field: str) -> None:
        if (count := len(self.classes)) > 2:
            raise InvalidInput(f"bad_{field}", f"{field} is for two classes; the model has {count}.")

    def _unclear_threshold(self) -> InvalidInput:
        rare, last = map(show, self.classes)
        return InvalidInput(
            "bad_threshold",
            f"threshold: a number could be about {rare}, the rarer label, or about {last}, which sorts last. "
            "Set `positive` to the one that you mean.",
        )

    def _costs_in(self, spec: Spec) -> Costs | None:
        if spec.costs is None:
            return None
        known, costs = Levels(self.classes), {}
        for true, by_answer in spec.costs.items():
            for answer, cost in by_answer.items():
                if (pair := (find_class(known, true, "costs"), find_class(known, answer, "costs"))) in costs:
                    message = f"costs: answering {show(answer)} for {show(true)} is named twice."
                    raise InvalidInput("bad_costs", message)
                costs[pair] = cost
        return [(*pair, cost) for pair, cost in costs.items()]
