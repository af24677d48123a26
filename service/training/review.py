"""The warnings that an expert would give on seeing a model's answers for its held-out rows."""

from collections.abc import Iterator

import numpy as np

from service.data.messages import show
from service.training.features import held_by_fold
from service.training.plan import Plan
from solvers.core import metrics
from solvers.core.results import Notice
from solvers.core.verdicts import Verdicts

_LARGE_MAJORITY = 0.7
_BEYOND_CHANCE = 2.5  # standard errors
_FAR_MORE = 1.5


def warnings(plan: Plan, held: Verdicts | None) -> Iterator[Notice]:
    classes, shares = plan.examples.classes, plan.examples.shares
    if len(classes) == 2 and plan.spec.positive is None and shares[1] >= _LARGE_MAJORITY:
        yield Notice(
            "positive_is_majority",
            f"average_precision and threshold are about {show(classes[1])}, which is the label of "
            f"{shares[1]:.0%} of the rows. If {show(classes[0])} matters more, set positive to it.",
        )
    if held is None or np.ptp(held.rows.labels) == 0:
        return
    if max(_signs_of_skill(held, len(classes))) < _BEYOND_CHANCE:
        yield Notice(
            "no_better_than_constant",
            f"On {held.rows.cases.sum()} held-out rows the model does no better, beyond chance, than one "
            "that always answers the classes' shares. The columns may say nothing of the label, or there "
            "may be too few rows.",
        )
    if np.ptp(held.answers) == 0:
        remedy = (
            '`threshold`, such as {"recall": 0.8}'
            if len(classes) == 2
            else "`costs`, as `threshold` is for two classes"
        )
        yield Notice(
            "one_class_predicted",
            f"The model answers {show(classes[held.answers[0]])} for every held-out row. To get other "
            f"answers, set {remedy}.",
        )
    if plan.folds and plan.folds.times is not None:
        yield from _worsening(held, [len(fold.rows) for fold in held_by_fold(plan)])


def _signs_of_skill(held: Verdicts, classes: int) -> Iterator[float]:
    """Each in standard errors above chance. A model may rank rows well, and yet have poor probabilities."""
    labels, cases = held.rows.labels, held.rows.cases
    total = float(cases.sum())
    true, answered = (np.bincount(each, cases, classes) / total for each in (labels, held.answers))
    by_chance = true @ answered  # Cohen's kappa, with the variance of Fleiss et al. (1969)
    variance = by_chance + by_chance**2 - (true * answered) @ (true + answered)
    yield _in_errors(cases @ (held.answers == labels) / total - by_chance, float(variance) / total)
    if (auc := held.ranking(cases)[0]) is not None:
        yield _in_errors(auc - 0.5, (total + 1) / (12 * total**2 * true[0] * true[1]))
    if held.chances is not None:
        # By these rows' own shares, since a constant that follows a moving share is still a constant.
        gains = -np.log(true[labels]) - metrics.log_losses(held.chances, labels)
        yield _in_errors(cases @ gains / total, metrics.standard_error(gains, cases / total, total) ** 2)


def _in_errors(gain: float, variance: float) -> float:
    return gain / np.sqrt(max(variance, 1e-12))


def _worsening(held: Verdicts, sizes: list[int]) -> Iterator[Notice]:
    """The figures of all folds together would hide that the latest is far worse."""
    if len(sizes) < 2 or sum(sizes) != len(held.answers):
        return
    is_wrong, cases = held.answers != held.rows.labels, held.rows.cases
    parts = slice(None, -sizes[-1]), slice(-sizes[-1], None)
    earlier, latest = (np.average(is_wrong[part], weights=cases[part]) for part in parts)
    overall = np.average(is_wrong, weights=cases)
    variance = overall * (1 - overall) * sum(1 / cases[part].sum() for part in parts)
    if latest > _FAR_MORE * earlier and _in_errors(latest - earlier, variance) > _BEYOND_CHANCE:
        yield Notice(
            "worse_over_time",
            f"The error is {latest:.1%} on the latest fold, and {earlier:.1%} on those before it. For new "
            "rows, the first is the better guide.",
        )
