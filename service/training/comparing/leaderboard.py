"""Putting trials in order, and saying in words what came of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from riskmin.service.training.comparing.comparison import Comparison
from riskmin.service.training.comparing.trials import FIGURES, Figures, Trial
from riskmin.service.training.describing import DescribedModel
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.predictions import as_loss
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.families.registry import FAMILIES


def common_metric(asked: Metric, trials: Sequence[Trial]) -> Metric:
    """Risks of different losses cannot be compared, so the default stands for a figure that all have."""
    if asked != "risk":
        return asked
    have_probabilities = all(trial.figures["log_loss"] is not None for trial in trials if trial.figures)
    return "log_loss" if have_probabilities else "error_rate"


def ranked(trials: Sequence[Trial], metric: Metric) -> list[Trial]:
    """Best first. Ties go by the other figures."""
    return sorted(trials, key=lambda trial: _losses(trial.figures, metric))


def _losses(figures: Figures, metric: Metric) -> list[float]:
    return [as_loss(name, figures.get(name)) for name in (metric, *FIGURES)]


def attached(
    model: DescribedModel, comparison: Comparison, trials: Sequence[Trial], weights: Sequence[float]
) -> DescribedModel:
    """The model with its leaderboard."""
    entries = [
        {"candidate": trial.candidate.name, "spec": trial.spec, "seconds": trial.seconds, "weight": weight}
        | {name: trial.figures.get(name) for name in FIGURES}
        | {"stopped": trial.stopped}
        for trial, weight in zip(trials, weights, strict=True)
    ] + [
        {"candidate": name, "spec": spec.model_dump(), "seconds": 0.0, "weight": 0.0, "stopped": message}
        | dict.fromkeys(FIGURES)
        for name, spec, message in comparison.refused
    ]
    description = model.description | {"candidates": len(entries)}
    return model._replace(trained=replace(model.trained, leaderboard=entries), description=description)


def named(metric: Metric) -> str:
    return "AUC" if metric == "auc" else metric.replace("_", " ")


def against_linear(trials: Sequence[Trial], metric: Metric, figure: float | None) -> str:
    """What the model with a proof and coefficients would have cost. `trials` are ranked."""
    linear = (
        each for each in trials if issubclass(FAMILIES[each.spec["model"]].model_class(), HasCoefficients)
    )
    own = next((trial.figures.get(metric) for trial in linear), None)
    if own is None or figure is None:
        return "No linear model was judged, so there is none to compare with."
    change = own / figure - 1.0 if figure else 0.0
    verdict = (
        f"{abs(change):.1%} {'more' if change > 0 else 'less'}" if abs(change) >= 5e-4 else "about the same"
    )
    if not figure and own:
        verdict = "which is more"
    return f"The best linear model, which has a proof and coefficients, has {own:.4g}: {verdict}."


def untried(outdone: Sequence[str], too_costly: Sequence[str]) -> str:
    """Sentences to follow others."""
    causes = {"as the first of their family did poorly": outdone, "as they would take too long": too_costly}
    return "".join(f" Not tried, {cause}: {'; '.join(names)}." for cause, names in causes.items() if names)


def failures(trials: Sequence[Trial]) -> Iterator[Notice]:
    if failed := [trial for trial in trials if trial.has_failed]:
        example = f"With {failed[0].candidate.name}: {failed[0].stopped}"
        yield Notice("candidate_failed", f"{len(failed)} of the candidates gave no model. {example}")
