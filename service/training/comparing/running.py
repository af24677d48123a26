"""A comparison from start to end: the trials, and then their blend or their winner."""

from dataclasses import replace

from riskmin.service.schemas.spec import Spec
from riskmin.service.training.comparing import blending, leaderboard, luck, simple
from riskmin.service.training.comparing.comparison import ROOM, Candidate, Comparison
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.describing import DescribedModel, asked_spec, described
from riskmin.service.training.fitting import fit_prepared
from riskmin.service.training.planning.plan import Plan, first_plan, within_time
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Infeasible
from riskmin.solvers.core.folds import Validation
from riskmin.solvers.core.predictions import as_loss
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import FAMILIES

# Of the time, for the trials. A winner is then fitted again, and a blend need only be weighed and stored.
_BEFORE_A_WINNER, _BEFORE_A_BLEND = 0.7, 0.93
_NEAR, _LEAST_WEIGHT = 1.04, 0.05  # a family does well if it is so near the best, or has so much of the blend
_TOO_COSTLY, _OUTDONE = "It would take too long.", "The first of its family did poorly."
_AFTER_UNJUDGED = "The first of its family could not be judged."


def run_comparison(comparison: Comparison, run: Run) -> DescribedModel:
    with threads.checked_by(run.pulse):
        comparison = comparison.screened()
    trials, first = Trials(comparison, run), comparison.candidates[0]
    trials.report_dropped(comparison.too_costly, _TOO_COSTLY)
    for name, _, reason in comparison.refused:
        trials.report_dropped([name], reason)
    hurried = within_time(first.plan, first.plan.size())
    if hurried.rows is not None or not comparison.base.validation:
        return _unjudged(trials, hurried)

    trying = run.child(seconds=(_BEFORE_A_BLEND if comparison.blends else _BEFORE_A_WINNER) * run.time_left)
    trials.attempt([each for each in comparison.candidates if each.is_first], trying)
    trials.attempt(_second_round(trials), trying)

    finished = trials.finished
    if all(trial.has_failed for trial in finished):
        raise Infeasible(
            f"No candidate gave a model. With {finished[0].candidate.name}: {finished[0].stopped}"
        )
    if not any(trial.figures for trial in finished):
        return _unjudged(trials, hurried)
    able = len(blending.able_to_join(trials))
    wins_alone = able == 1 < sum(trial.can_join for trial in finished)  # so it may as well have its proof
    if able and not wins_alone:
        return blending.blended(trials)
    return _winner(trials)


def _second_round(trials: Trials) -> list[Candidate]:
    """The other candidates of the families that did well, the best family's first, while there is room.

    Nothing here is timed, so a busy machine makes the same choice.
    """
    comparison, finished = trials.comparison, trials.finished
    later = [each for each in comparison.candidates if not each.is_first]
    promise = _promise(comparison, [trial for trial in finished if trial.figures]) if later else {}
    worthy = [each for each in later if each.kind in promise or each.is_sure]
    room, chosen = ROOM * comparison.budget - sum(trial.candidate.work for trial in finished), []
    for each in sorted(worthy, key=lambda each: -promise.get(each.kind, 0.0)):
        if each.work < room:
            room -= each.work
            chosen.append(each)
    too_costly = [each.name for each in worthy if each not in chosen]
    trials.outdone += [each.name for each in later if each not in worthy]
    trials.too_costly += too_costly
    trials.total -= trials.fits_each * (len(later) - len(chosen))
    judged = {trial.candidate.kind for trial in finished if trial.figures}
    for each in later:
        if each not in worthy:
            trials.report_dropped([each.name], _OUTDONE if each.kind in judged else _AFTER_UNJUDGED)
    trials.report_dropped(too_costly, _TOO_COSTLY)
    return chosen


def _promise(comparison: Comparison, trials: list[Trial]) -> dict[tuple[str, str | None], float]:
    """The families that did well, by encoder, each with its weight in the blend so far."""
    losses = {
        trial.candidate.kind: as_loss(comparison.metric, trial.figures[comparison.metric]) for trial in trials
    }
    promise = {kind: 0.0 for kind, loss in losses.items() if loss <= _NEAR * min(losses.values())}
    if joining := [trial for trial in trials if trial.can_join]:
        weights = zip(joining, blending.pooling(comparison, joining).best().weights, strict=True)
        promise |= {trial.candidate.kind: weight for trial, weight in weights if weight >= _LEAST_WEIGHT}
    return promise


def _winner(trials: Trials) -> DescribedModel:
    """The best candidate, trained as its own job would train it."""
    run, metric = trials.run, leaderboard.common_metric(trials)
    best, *others = ranked = leaderboard.ranked(trials.finished, metric)
    name, plan, figure = best.candidate.name, best.candidate.plan, best.figures[metric]
    rivals, of_luck = luck.allowed_for(ranked, metric, trials)
    if run.time_left < 1.5 * best.seconds:  # too short to choose its lambda or its rounds again
        used = first_plan(Spec.model_validate(best.spec), plan.dataset, plan.examples, plan.found, plan.job)
        plan = plan._replace(spec=used.spec, settings=used.settings)
    prepared = trials.prepared(plan)
    fit = fit_prepared(plan, prepared, trials.labelled(run, name).within(plan.spec.model_dump_json()))
    judged = sum(bool(trial.figures) for trial in ranked)
    reason = f"Of the {judged} that were tried, {name} has the best held-out {leaderboard.named(metric)}"
    reason += "." if figure is None else f": {figure:.4g}."
    if plan.job.spec.model not in FAMILIES:
        reason += f" {leaderboard.remarks(trials, metric, figure)}"
    warnings = [*fit.warnings, *leaderboard.warnings(trials.finished), *of_luck]
    fit = replace(fit, solver_reason=f"{reason} {fit.solver_reason}", warnings=warnings)
    trials.finish(name)
    model = described(plan, prepared, fit, luck.fair_predictions(plan, fit, rivals))
    model = simple.offered(model, trials, best.losses)
    best = replace(best, spec=model.description["spec"])
    return leaderboard.attached(model, trials.comparison, [best, *others], {best: 1.0})


def _unjudged(trials: Trials, plan: Plan) -> DescribedModel:
    """The first candidate, by this plan, where there are too few rows or seconds to judge any."""
    comparison, run = trials.comparison, trials.run
    (first, *others), lacking = comparison.candidates, "time" if comparison.base.validation else "rows"
    stopped = f"It could not be judged, for lack of {lacking}."
    if not trials.finished:
        trials.total = 1
        trials.report_end(first.name, "tried", f"{stopped} As the first, it becomes the model.", {})
        trials.report_dropped([each.name for each in others], stopped)
    plan = plan if trials.first_fit else plan._replace(folds=None, held_dataset=None)
    prepared = trials.prepared(plan)._replace(validation=Validation())
    fit = trials.first_fit or replace(
        fit_prepared(plan, prepared, trials.labelled(run, first.name)), held_out=None, held_probabilities=None
    )
    message = f"For lack of {lacking}, no candidate could be judged. The model is the first: {first.name}."
    model = described(plan, prepared, fit.with_warning(Notice("search_cut_short", message)))
    own = Trial(first, model.description["spec"], run.seconds, True, stopped)
    tried = {trial.candidate: trial for trial in trials.finished}
    rest = [tried.get(each) or Trial(each, asked_spec(each.plan), 0.0, True, stopped) for each in others]
    trials.finish(first.name)
    return leaderboard.attached(model, comparison, [own, *rest], {own: 1.0})
