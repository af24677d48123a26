"""Putting trials in order, and saying in words what came of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from riskmin.service.training.comparing.comparison import Comparison
from riskmin.service.training.comparing.trials import FIGURES, Trial, Trials
from riskmin.service.training.describing import DescribedModel
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.predictions import as_loss
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.families.registry import FAMILIES


def common_metric(trials: Trials) -> Metric:
    """Risks of different losses cannot be compared, so the default stands for a figure that all have."""
    if (asked := trials.comparison.metric) != "risk":
        return asked
    have_probabilities = all(each.figures["log_loss"] is not None for each in trials.finished if each.figures)
    return "log_loss" if have_probabilities else "error_rate"


def ranked(trials: Sequence[Trial], metric: Metric) -> list[Trial]:
    """Best first. Ties go by the other figures."""
    return sorted(
        trials, key=lambda trial: [as_loss(name, trial.figures.get(name)) for name in (metric, *FIGURES)]
    )


def attached(
    model: DescribedModel, comparison: Comparison, trials: Sequence[Trial], weights: Mapping[Trial, float]
) -> DescribedModel:
    """The model with its leaderboard."""
    blank = {"seconds": 0.0, "weight": 0.0} | dict.fromkeys(FIGURES)
    entries = [
        {"candidate": trial.candidate.name, "spec": trial.spec, **blank, **trial.figures}
        | {"seconds": trial.seconds, "weight": weights.get(trial, 0.0), "stopped": trial.stopped}
        for trial in trials
    ] + [
        {"candidate": name, "spec": spec.model_dump(), **blank, "stopped": message}
        for name, spec, message in comparison.refused
    ]
    description = model.description | {"candidates": len(entries)}
    return model._replace(trained=replace(model.trained, leaderboard=entries), description=description)


def named(metric: Metric) -> str:
    return "AUC" if metric == "auc" else metric.replace("_", " ")


def remarks(trials: Trials, metric: Metric, figure: float | None) -> str:
    """Sentences that end the reason for `auto`'s model, which has this figure."""
    causes = {
        "the first of their family did poorly": trials.outdone,
        "they would take too long": trials.too_costly,
    }
    untried = [f"Not tried, as {cause}: {'; '.join(names)}." for cause, names in causes.items() if names]
    return " ".join([_against_linear(ranked(trials.finished, metric), metric, figure), *untried])


def _against_linear(trials: Sequence[Trial], metric: Metric, figure: float | None) -> str:
    """What the model with a proof and coefficients would have cost. `trials` are ranked."""
    linear = (
        each for each in trials if issubclass(FAMILIES[each.spec["model"]].model_class(), HasCoefficients)
    )
    own = next((trial.figures.get(metric) for trial in linear), None)
    if own is None or figure is None:
        return "No linear model was judged, so there is none to compare with."
    change = own / figure - 1.0 if figure else 0.0
    difference = (
        f"{abs(change):.1%} {'more' if change > 0 else 'less'}" if abs(change) >= 5e-4 else "about the same"
    )
    if not figure and own:
        difference = "which is more"
    return f"The best linear model, which has a proof and coefficients, has {own:.4g}: {difference}."


def warnings(trials: Sequence[Trial]) -> Iterator[Notice]:
    if failed := [trial for trial in trials if trial.has_failed]:
        example = f"With {failed[0].candidate.name}: {failed[0].stopped}"
        yield Notice("candidate_failed", f"{len(failed)} of the candidates gave no model. {example}")
    if cut := sum(trial.cut_short for trial in trials):
        message = f"Time ran out when {len(trials) - cut} of {len(trials)} candidates had been tried in full."
        yield Notice("search_cut_short", f"{message} Raise max_seconds.")
