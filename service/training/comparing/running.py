"""A comparison from start to end: the trials, and then their blend or their winner."""

from dataclasses import replace

import numpy as np

from riskmin.service.schemas.spec import Spec
from riskmin.service.training.comparing import blending, leaderboard, luck
from riskmin.service.training.comparing.comparison import Candidate, Comparison
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.describing import DescribedModel, asked_spec, described
from riskmin.service.training.fitting import fit_prepared
from riskmin.service.training.plan import Plan, first_plan, within_time
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Infeasible
from riskmin.solvers.core.folds import Validation
from riskmin.solvers.core.predictions import as_loss
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import FAMILIES

# Of the time, for the trials. A winner is then fitted again, and a blend need only be weighed and stored.
_BEFORE_A_WINNER, _BEFORE_A_BLEND = 0.7, 0.93
_ROOM = 2.0  # times the work that the candidates were sized to. Their estimates are the most that they take
_NEAR, _LEAST_WEIGHT = 1.04, 0.05  # a family does well if it is so near the best, or has so much of the blend


def run_comparison(comparison: Comparison, run: Run) -> DescribedModel:
    with threads.checked_by(run.pulse):
        comparison = comparison.screened()
    trials, first = Trials(comparison, run), comparison.candidates[0]
    hurried = within_time(first.plan, first.plan.size())
    if hurried.rows is not None or not comparison.base.validation:
        return _unjudged(comparison, hurried, trials, run)

    trying = run.child(seconds=(_BEFORE_A_BLEND if comparison.blends else _BEFORE_A_WINNER) * run.time_left)
    trials.attempt([each for each in comparison.candidates if each.is_first], trying)
    others, untried = _second_round(comparison, trials.finished)
    trials.pass_over(len(comparison.candidates) - len(trials.finished) - len(others))
    trials.attempt(others, trying)

    finished = trials.finished
    if all(trial.has_failed for trial in finished):
        raise Infeasible(
            f"No candidate gave a model. With {finished[0].candidate.name}: {finished[0].stopped}"
        )
    if not any(trial.figures for trial in finished):
        return _unjudged(comparison, hurried, trials, run)
    warnings, planned = list(leaderboard.failures(finished)), len(finished)
    if any(trial.cut_short for trial in finished):
        whole = sum(not trial.cut_short for trial in finished)
        message = (
            f"Time ran out when {whole} of {planned} candidates had been tried in full. Raise max_seconds."
        )
        warnings.append(Notice("search_cut_short", message))
    if comparison.blends and any(map(blending.can_join, finished)):
        return blending.blended(comparison, trials, untried, warnings, run)
    return _winner(comparison, trials, untried, warnings, run)


def _second_round(comparison: Comparison, trials: list[Trial]) -> tuple[list[Candidate], str]:
    """The other candidates of the families that did well, the best family's first, while there is room.

    Also what is to be said of the rest. Nothing here is timed, so a busy machine makes the same choice.
    """
    later = [each for each in comparison.candidates if not each.is_first]
    promise = _promise(comparison, [trial for trial in trials if trial.figures]) if later else {}
    worthy = [each for each in later if each.plan.spec.model in promise]
    room, chosen = _ROOM * comparison.budget - sum(trial.candidate.work for trial in trials), []
    for each in sorted(worthy, key=lambda each: -promise[each.plan.spec.model]):
        if each.work < room:
            room -= each.work
            chosen.append(each)
    too_costly = [*comparison.too_costly, *(each.name for each in worthy if each not in chosen)]
    return chosen, leaderboard.untried([each.name for each in later if each not in worthy], too_costly)


def _promise(comparison: Comparison, trials: list[Trial]) -> dict[str, float]:
    """The families that did well, each with its weight in the blend so far."""
    losses = [as_loss(comparison.metric, trial.figures[comparison.metric]) for trial in trials]
    near = {
        trial.spec["model"]: 0.0
        for trial, own in zip(trials, losses, strict=True)
        if own <= _NEAR * min(losses)
    }
    joining = [trial for trial in trials if blending.can_join(trial)]
    weights = blending.pooling(comparison, joining).best().weights if joining else np.zeros(0)
    return near | {
        trial.spec["model"]: weight
        for trial, weight in zip(joining, weights, strict=True)
        if weight >= _LEAST_WEIGHT
    }


def _winner(
    comparison: Comparison, trials: Trials, untried: str, warnings: list[Notice], run: Run
) -> DescribedModel:
    """The best candidate, trained as its own job would train it."""
    metric = leaderboard.common_metric(comparison.metric, trials.finished)
    ranked = leaderboard.ranked(trials.finished, metric)
    name, plan, figure = ranked[0].candidate.name, ranked[0].candidate.plan, ranked[0].figures[metric]
    rivals, of_luck = luck.allowed_for(ranked, metric, trials, run.time_left / 2 - ranked[0].seconds, run)
    if run.time_left < 1.5 * ranked[0].seconds:  # too short to choose its lambda or its rounds again
        used = first_plan(
            Spec.model_validate(ranked[0].spec), plan.dataset, plan.examples, plan.found, plan.job
        )
        plan = plan._replace(spec=used.spec, settings=used.settings)
    prepared = trials.prepared(plan)
    fit = fit_prepared(plan, prepared, trials.labelled(run, name).within(plan.spec.model_dump_json()))
    judged = sum(bool(trial.figures) for trial in ranked)
    reason = f"Of the {judged} that were tried, {name} has the best held-out {leaderboard.named(metric)}"
    reason += "." if figure is None else f": {figure:.4g}."
    if comparison.base.spec.model not in FAMILIES:
        reason += f" {leaderboard.against_linear(ranked, metric, figure)}{untried}"
    warnings = [*fit.warnings, *warnings, *of_luck]
    fit = replace(fit, solver_reason=f"{reason} {fit.solver_reason}", warnings=warnings)
    weights = [float(trial is ranked[0]) for trial in ranked]
    trials.finish(name)
    model = described(plan, prepared, fit, luck.fair_predictions(plan, fit, rivals))
    return leaderboard.attached(
        model, comparison, [replace(ranked[0], spec=model.description["spec"]), *ranked[1:]], weights
    )


def _unjudged(comparison: Comparison, plan: Plan, trials: Trials, run: Run) -> DescribedModel:
    """The first candidate, by this plan, where there are too few rows or seconds to judge any."""
    first, lacking = comparison.candidates[0], "time" if comparison.base.validation else "rows"
    plan = plan if trials.first_fit else plan._replace(folds=None, held_dataset=None)
    prepared = trials.prepared(plan)._replace(validation=Validation())
    fit = trials.first_fit or replace(
        fit_prepared(plan, prepared, trials.labelled(run, first.name)), held_out=None, held_probabilities=None
    )
    message = f"For lack of {lacking}, no candidate could be judged. The model is the first: {first.name}."
    model = described(plan, prepared, fit.with_warning(Notice("search_cut_short", message)))
    stopped = f"It could not be judged, for lack of {lacking}."
    own = Trial(first, model.description["spec"], run.seconds, cut_short=True, stopped=stopped)
    tried = {trial.candidate.name: trial for trial in trials.finished}
    others = [
        tried.get(each.name) or Trial(each, asked_spec(each.plan), 0.0, cut_short=True, stopped=stopped)
        for each in comparison.candidates[1:]
    ]
    trials.finish(first.name)
    return leaderboard.attached(model, comparison, [own, *others], [1.0] + [0.0] * len(others))
