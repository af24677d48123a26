"""The figures of answers that were logged, by any number of models, which may be gone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from riskmin.service import targets
from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.messages import show_all
from riskmin.service.models import chance
from riskmin.service.models.evaluation import Novelty, answered_of, figures_of
from riskmin.service.models.intervals import CONFIDENCE
from riskmin.service.schemas.monitor import MOST_LISTED
from riskmin.service.targets.classes import Classes
from riskmin.service.targets.target import Target
from riskmin.solvers.core import tagging
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut, Notice
from riskmin.solvers.core.split import Split

_OTHER = "(other)"
_MOST_UNKNOWN_TAGS = 100  # further ones count as one
_WORSE = 1.1  # times the held-out error rate, from where it matters
_OF_SCORES = ("log_loss", "log_loss_interval", "brier", "auc", "auc_interval", "average_precision")
_UNKNOWN = Novelty(seen_rows=None)


class Answered(NamedTuple):
    """One model's labelled rows."""

    reference: dict[str, Any]  # from `watching.reference`
    answers: np.ndarray
    usual: np.ndarray  # the answers by the rule that gave the held-out error rate
    figures: np.ndarray  # the probabilities, or else the scores
    values: list[Any]  # labels as they were sent
    codes: np.ndarray  # by row, a position in `values`


def evaluation(
    parts: Sequence[Answered], split: Split, level: float
) -> tuple[dict[str, Any] | None, list[bool]]:
    """An Evaluation, and whether each model is worse than was held out. The latest model comes last.

    They are all of classes, or all of tags. `split` is of all their rows.
    """
    own = [targets.load(each.reference["target"], each.reference["positive_code"]) for each in parts]
    target, names = own[-1], _Names(own[::-1])
    labels = names.labels(parts)
    answers = names.answers([each.answers for each in parts], own)
    cases = np.ones(len(labels), np.int64)
    rows = HeldOut(np.zeros((len(labels), 2)), labels, cases, cases, np.zeros(len(labels)), split)
    plain = Predictions(rows, answers, None, target.rule.positive)
    answered, coverage = answered_of(plain)
    if not coverage:
        return None, [False] * len(parts)
    scored = _scored(plain, parts, own)
    classes, warnings = target.classes, names.warnings()
    with_lists = len(names.classes) <= MOST_LISTED
    if labels.ndim == 2 or len(names.classes) + len(names.unknown) == len(classes):
        whole = answered if scored is None else answered_of(scored)[0]
        figures = figures_of(
            target, scored is None or parts[-1].reference["in_pairs"], whole, _UNKNOWN, with_lists
        )
    else:
        classes = names.classes + [_OTHER] * bool(names.unknown)
        figures = figures_of(Classes(None, classes), True, answered, _UNKNOWN, with_lists)
        is_known = labels < len(target.classes)
        if scored is not None and is_known.any() and (known := answered_of(scored.of_rows(is_known)))[1]:
            more = figures_of(target, parts[-1].reference["in_pairs"], known[0], _UNKNOWN, False)
            figures |= {name: more.get(name) for name in (*_OF_SCORES, "positive")}
    owners = np.repeat(np.arange(len(parts)), [len(each.codes) for each in parts])
    usual = plain._replace(answers=names.answers([each.usual for each in parts], own))
    worse = [
        is_worse(each.reference, usual if len(parts) == 1 else usual.of_rows(owners == at), level)
        for at, each in enumerate(parts)
    ]
    if not all(each.reference["held_out"] for each in parts):
        message = (
            "A model that answered has no held-out error rate, so it is never called `worse`. Train it with "
            "`validation`, or judge by the error rate."
        )
        warnings.append(Notice("no_held_out_error", message))
    shown = [notice.shown() for notice in warnings]
    return figures | {"classes": classes, "coverage": coverage, "warnings": shown}, worse


class _Names:
    """Numbers the classes of several models, and then the labels that none of them has."""

    def __init__(self, own: list[Target]) -> None:
        self.classes, self.unknown = list(own[0].classes), dict[Label, int]()
        for other in own[1:]:
            known = Levels(self.classes)
            self.classes = self.classes + [each for each in other.classes if known.meant(each) is None]
        self._known = Levels(self.classes)

    def labels(self, parts: Sequence[Answered]) -> np.ndarray:
        if parts[0].answers.ndim == 1:
            codes = [np.array([self._code(each) for each in part.values])[part.codes] for part in parts]
            return np.concatenate(codes).clip(max=len(self.classes))
        tags = [[self._tags(each) for each in part.values] for part in parts]
        labels, width = [], self._width
        for part, by_value in zip(parts, tags, strict=True):
            has = np.zeros((len(by_value), width), bool)
            for row, own in zip(has, by_value, strict=True):
                row[[min(code, width - 1) for code in own]] = True
            labels.append(has[part.codes])
        return np.vstack(labels)

    def answers(self, by_model: list[np.ndarray], own: list[Target]) -> np.ndarray:
        """After `labels`, which finds the unknown tags."""
        answers = []
        for given, target in zip(by_model, own, strict=True):
            order = [self._code(each) for each in target.classes]
            if given.ndim == 1:
                answers.append(np.array([*order, -1])[given])  # a withheld answer is -1, and stays so
            else:
                answers.append(np.zeros((len(given), self._width), bool))
                answers[-1][:, order] = given
        return np.concatenate(answers)

    @property
    def _width(self) -> int:
        return len(self.classes) + min(len(self.unknown), _MOST_UNKNOWN_TAGS)

    def _tags(self, label: Any) -> list[int]:
        return [self._code(tag) for tag in (label if isinstance(label, list) else [label])]

    def _code(self, label: Any) -> int:
        label = str(label) if isinstance(label, list) else label
        if (code := self._known.meant(label)) is not None:
            return code
        return self.unknown.setdefault(label, len(self.classes) + len(self.unknown))

    def warnings(self) -> list[Notice]:
        message = (
            f"These labels are no class of the model: {show_all(list(self.unknown))}. They count as errors, "
            "but not in the figures of probabilities and scores."
        )
        return [Notice("unknown_label", message)] * bool(self.unknown)


def _scored(plain: Predictions, parts: Sequence[Answered], own: list[Target]) -> Predictions | None:
    """None unless the models' figures can be pooled. Two models' scores have no common scale."""
    have_probabilities = all(each.reference["has_probabilities"] for each in parts)
    if len(parts) > 1 and not (have_probabilities and all(each.classes == own[0].classes for each in own)):
        return None
    scores = figures = np.vstack([each.figures for each in parts])
    if have_probabilities and plain.answers.ndim == 1 and figures.shape[1] == 2:
        scores = np.diff(np.log(np.maximum(figures, np.finfo(np.float64).tiny)))
    rows = plain.rows._replace(scores=scores, ranks=scores[:, 0])
    return plain._replace(rows=rows, probabilities=figures if have_probabilities else None)


def is_worse(reference: dict[str, Any], predictions: Predictions, level: float) -> bool:
    if not ((held := reference["held_out"]) and held["error_interval"]):
        return False
    was, high = held["error_rate"], held["error_interval"][1]
    rows, is_wrong = predictions.rows, predictions.is_wrong
    if (rate := is_wrong.mean()) <= max(_WORSE * was, high):
        return False
    # The cases that the held-out rows are worth, from Wilson's interval.
    was_size = special.ndtri((1 + CONFIDENCE) / 2) ** 2 * high * (1 - high) / max(high - was, 1e-6) ** 2
    size = rows.split.evidence(is_wrong, tagging.kinds(rows.labels), rows.cases).size
    return bool(chance.of_rise(np.array(was), was_size, np.array(rate), size) <= level)
