"""From the trials of `auto` to one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskmin.service.data import matrices
from riskmin.service.data.features import preprocessors
from riskmin.service.training.comparing import leaderboard, simple
from riskmin.service.training.comparing.comparison import Comparison
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.describing import DescribedModel, described
from riskmin.service.training.fitting.features import Encoded
from riskmin.solvers.core import cases, metrics, tagging
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.folds import TrainingSet, pooled
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import FINISHED, Fit, HeldOut, Metrics, StopReason
from riskmin.solvers.core.run import Run
from riskmin.solvers.families import stored
from riskmin.solvers.families.ensemble.blend import Blend, BlendMember
from riskmin.solvers.families.ensemble.pooling import Pooling
from riskmin.solvers.matrix.arrays import under
from riskmin.solvers.matrix.packed import matrix_of

_MOST_ENTRIES = 4_000_000


def pooling(comparison: Comparison, trials: Sequence[Trial]) -> Pooling:
    """Of trials that `can_join`."""
    examples, common = comparison.base.examples, comparison.class_weights
    totals = tagging.totals(examples.labels, examples.row_weights, len(examples.classes))
    if common is None and examples.class_weights is not None:
        totals = totals / examples.class_weights
    probabilities = [trial.arrays["held_scores"] for trial in trials]
    held, positive = pooled([under("held_", trials[0].arrays)]), comparison.base.settings.positive_code
    whole = examples.row_weights.sum() if comparison.base.settings.tags else totals.sum()
    return Pooling(probabilities, held, totals / whole, comparison.metric, positive)


def able_to_join(trials: Trials) -> list[Trial]:
    """Best first. A blend reads a picture once, so either all of its members take pixels or none does."""
    able = [
        trial for trial in leaderboard.ranked(trials.finished, trials.comparison.metric) if trial.can_join
    ]
    if trials.comparison.base.dataset.kind == "table":
        return able
    return [
        trial
        for trial in able
        if trial.candidate.plan.preparation.encoder == able[0].candidate.plan.preparation.encoder
    ]


def blended(trials: Trials) -> DescribedModel:
    """At least one trial must be able to join."""
    base, metric = trials.comparison.base, trials.comparison.metric
    ranked = leaderboard.ranked(trials.finished, metric)
    joining = able_to_join(trials)
    weighing = pooling(trials.comparison, joining)
    pool, held = weighing.best(), weighing.fair_held_out()
    weights = {trial: weight for trial, weight in zip(joining, pool.weights.tolist(), strict=True) if weight}

    prepared = {trial.candidate.plan.encoding: trials.prepared(trial.candidate.plan) for trial in weights}
    used = [each.whole.preprocessor for each in prepared.values()]
    spans, members = dict(zip(prepared, matrices.spans(each.width for each in used), strict=True)), []
    for trial in weights:
        settings = stored.settings_of(trial.settings)
        model = stored.model_of(under("model_", trial.arrays), settings, len(base.examples.classes))
        members.append(BlendMember(model, settings, spans[trial.candidate.plan.encoding]))
    blend = Blend.of(members, pool.powers[pool.powers > 0], pool.offsets, base.settings.tags)

    predictions = Predictions.of(blend, held, Rule(base.settings.positive_code))
    figure = predictions.figure(metric)
    shares = sorted(((weight, trial.candidate.name) for trial, weight in weights.items()), reverse=True)
    recipe = "; ".join(f"{weight:.0%} {name}" for weight, name in shares)
    shown = "not defined" if figure is None else f"{figure:.4g}"
    reason = (
        f"The best blend of the {len(joining)} that were tried is {recipe}. "
        f"Its held-out {leaderboard.named(metric)} is {shown}. {leaderboard.remarks(trials, metric, figure)}"
    )
    figures = _metrics(blend, held, trials.labelled(trials.run, "blend"))
    settings = replace(base.settings, calibrate=False)  # the members are calibrated already
    warnings = list(leaderboard.warnings(trials.finished))
    stop_reason: StopReason = "max_seconds" if any(trial.cut_short for trial in ranked) else FINISHED
    fit = Fit(blend, settings, None, "blend", reason, stop_reason, "none", figures, held, warnings=warnings)
    first = next(iter(prepared.values()))
    whole = _side_by_side([each.whole for each in prepared.values()])
    result = described(base, first._replace(whole=whole), fit)
    result.description["spec"] |= base.spec.model_dump(include={"scale", "text"})  # each member has its own
    result = simple.offered(result, trials, predictions.by_row(metric))
    return leaderboard.attached(result, trials.comparison, ranked, weights)


def _side_by_side(encodings: list[Encoded]) -> Encoded:
    """Of many rows only a sample, which is enough to describe them."""
    preprocessor, data, warnings = (
        preprocessors.joined([each.preprocessor for each in encodings]),
        *encodings[0][1:],
    )
    most = max(
        _MOST_ENTRIES * len(data.labels) // sum(each.data.features.entries + 1 for each in encodings), 1000
    )
    rows = cases.some_rows(data.weights, most)
    features = matrix_of(matrices.side_by_side([each.data.features.values[rows] for each in encodings]))
    counts = None if data.counts is None else data.counts[rows]
    return Encoded(
        preprocessor, TrainingSet(features, data.labels[rows], data.weights[rows], counts), warnings
    )


def _metrics(blend: Blend, held: HeldOut, run: Run) -> Metrics:
    """Of the held-out rows: its members have seen all others."""
    rows, count = (held.scores, held.labels, held.weights), len(blend.members)
    risk, error_rate = blend.risk(*rows), blend.error_rate(*rows)
    last = run.report(count, 0.0, risk=risk, error_rate=error_rate, complexity=float(count), objective=risk)
    losses = metrics.log_losses(np.asarray(blend.probabilities(held.scores)), held.labels)
    noise = metrics.standard_error(losses, held.weights / held.weights.sum(), held.cases.sum())
    return Metrics.of(last, noise, blend.nonzeros)
