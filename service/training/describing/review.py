"""The warnings that an expert would give on seeing a fit, and its answers for the held-out rows."""

from collections.abc import Iterator

import numpy as np

from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.messages import show
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.core import metrics, tagging
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice

_MOST_NAMED = 5  # features
_FAR_MORE = 1.5
_CHANGE = 8.0  # standard deviations of the earlier folds' errors


def warnings(plan: Plan, held: Predictions | None) -> Iterator[Notice]:
    if held is None or np.ptp(tagging.kinds(held.rows.labels)) == 0:
        return
    yield from plan.examples.target.review(held, plan.spec)
    if worsening := _worsening(plan, held):
        yield Notice(
            "worse_over_time",
            f"The error is {worsening[-1]:.1%} on the latest fold, and {worsening[0]:.1%} on those before "
            "it. For new rows, the first is the better guide.",
        )


def of_fit(fit: Fit, preprocessor: Preprocessor) -> list[Notice]:
    """Its own, with the columns that separate the classes. Only the preprocessor knows their names."""
    if fit.separating is None:
        return fit.warnings
    names = [
        f"column {show(column)}" + ("" if level is None else f" at {show(level)}")
        for column, level in preprocessor.describe(fit.separating[:_MOST_NAMED])
    ]
    more = f", and {len(fit.separating) - len(names)} more" * (len(fit.separating) > len(names))
    cause = ", ".join(names) + more or "several features together"
    message = (
        f"The classes are separated, in some rows or all, by {cause}. Without a penalty the weights grow "
        'without end. Set penalty to "l2", and leave lambda out.'
    )
    endless = Notice("not_converged", "The objective has no minimum. The model is the best one found.")
    others = [each for each in fit.warnings if each.code != endless.code]
    return [*others, Notice("separable", message), endless]


def best_guide(plan: Plan, held: Predictions) -> Predictions:
    """The held-out rows that stand for new ones: all, unless the default folds in time show a change."""
    if (plan.spec.validation and plan.spec.validation.folds) or not _worsening(plan, held):
        return held
    *earlier, latest = np.split(held.is_wrong, np.cumsum(_sizes(plan))[:-1])
    rates = [each.mean() for each in earlier]
    # Streaks make folds differ by more than their sizes explain.
    has_changed = len(rates) > 2 and latest.mean() > np.mean(rates) + _CHANGE * np.std(rates, ddof=1)
    return held.of_rows(np.arange(len(held.answers))[-len(latest) :]) if has_changed else held


def _sizes(plan: Plan) -> list[int]:
    return [len(fold.rows) for fold in plan.held]


def _worsening(plan: Plan, held: Predictions) -> tuple[float, float] | None:
    """The error before the latest fold in time and on it, if that is far worse."""
    if held.rows.split.times is None or len(sizes := _sizes(plan)) < 2 or sum(sizes) != len(held.answers):
        return None
    is_wrong, cases = held.is_wrong, held.rows.cases
    spans = slice(None, -sizes[-1]), slice(-sizes[-1], None)
    earlier, latest = (float(np.average(is_wrong[span], weights=cases[span])) for span in spans)
    overall = np.average(is_wrong, weights=cases)
    variance = overall * (1 - overall) * sum(1 / cases[span].sum() for span in spans)
    is_worse = (
        latest > _FAR_MORE * earlier and metrics.z_score(latest - earlier, variance) > metrics.BEYOND_CHANCE
    )
    return (earlier, latest) if is_worse else None
