"""The rule by which a request is answered: the model's own, as far as the request gives no other."""

from typing import NamedTuple, Self

import numpy as np

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.examples import find_class
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import DecisionFields
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.model import Model

UNANSWERED = -1


def positive_code(label: Label, classes: list[Label]) -> int:
    check_two_classes("positive", classes)
    return find_class(Levels(classes), label, "positive")


def check_two_classes(field: str, classes: list[Label]) -> None:
    if len(classes) > 2:
        raise InvalidInput(f"bad_{field}", f"{field} is for two classes; the model has {len(classes)}.")


def check_threshold(threshold: float, has_probabilities: bool) -> None:
    if has_probabilities and not 0 <= threshold <= 1:
        raise InvalidInput("bad_threshold", "threshold is a probability for this model: give 0 to 1.")


def unclear_threshold(classes: list[Label]) -> InvalidInput:
    rare, last = map(show, classes)
    return InvalidInput(
        "bad_threshold",
        f"threshold: a number could be about {rare}, the rarer label, or about {last}, which sorts last. "
        "Set `positive` to the one that you mean.",
    )


def _check_min_probability(model: Model, rule: Rule) -> None:
    if not model.has_probabilities:
        raise InvalidInput(
            "no_probabilities", "min_probability: this model has no probabilities. Train it with calibrate."
        )
    if rule.threshold is not None or rule.costs is not None:
        raise InvalidInput(
            "bad_min_probability",
            "min_probability: with a threshold or costs it would silence only the rare class. That calls "
            "for a `guarantee`, which riskmin does not offer yet. Leave min_probability out and set rows "
            "aside by their `probabilities`, or train and ask without `threshold` and `costs`.",
        )


class Decider(NamedTuple):
    model: Model
    rule: Rule
    positive: int  # the request's. The model's stored threshold stays with the model's own
    min_probability: float | None

    @classmethod
    def of(cls, trained: TrainedModel, request: DecisionFields) -> Self:
        rule, classes = trained.rule, trained.classes
        positive = rule.positive if request.positive is None else positive_code(request.positive, classes)
        if request.threshold is not None:
            check_two_classes("threshold", classes)
            check_threshold(request.threshold, trained.model.has_probabilities)
            if request.positive is None and trained.positive_by_rarity:
                raise unclear_threshold(classes)
            rule = Rule(positive, request.threshold)
        if request.min_probability is not None:
            _check_min_probability(trained.model, rule)
        return cls(trained.model, rule, positive, request.min_probability)

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class, or UNANSWERED."""
        codes = self.rule.answers(self.model, scores)
        if self.min_probability is None:
            return codes
        own = np.asarray(self.model.probabilities(scores))[np.arange(len(codes)), codes]
        return np.where(own < self.min_probability, UNANSWERED, codes)
