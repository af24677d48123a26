"""A comparison from start to end: the trials, and then their blend or their winner."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from service.schemas.spec import Spec
from service.training.comparing import blending, leaderboard
from service.training.comparing.planning import Comparison
from service.training.comparing.trials import Trial, Trials
from service.training.fitting import DescribedModel, described, fit_prepared, screened
from service.training.plan import Plan, first_plan, size_of, within_time
from solvers.compute import threads
from solvers.core.errors import Infeasible
from solvers.core.results import Notice
from solvers.core.run import Run
from solvers.core.verdicts import as_fault
from solvers.families.registry import FAMILIES
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Shelf

# Of the time, for the trials. A winner is then fitted again, and a blend need only be weighed and stored.
_BEFORE_A_WINNER, _BEFORE_A_BLEND = 0.7, 0.93
_OVERRUN = 1.25  # of the seconds that the candidates were sized to
_NEAR, _LEAST_WEIGHT = 1.04, 0.05  # a family does well if it is so near the best, or has so much of the blend


def run_comparison(
    comparison: Comparison, shelf_for: Callable[[Features], Shelf], run: Run
) -> DescribedModel:
    with threads.checked_by(run.pulse):
        comparison = _screened(comparison)
    trials, first = Trials(comparison, shelf_for, run), comparison.candidates[0]
    trials.help()
    hurried = within_time(first.plan, size_of(first.plan))
    if hurried.rows is not None or not comparison.base.validation:
        return _unjudged(comparison, hurried, trials, run)

    trying = run.child(seconds=(_BEFORE_A_BLEND if comparison.blends else _BEFORE_A_WINNER) * run.time_left)
    numbered = list(enumerate(comparison.candidates))
    firsts = [number for number, each in numbered if each.is_first]
    trials.attempt(firsts, trying)
    others = _second_round(comparison, trials.finished, run) if len(firsts) < len(numbered) else []
    trials.pass_over(len(numbered) - len(firsts) - len(others))
    trials.attempt(others, trying)

    finished = trials.finished
    if finished and all(trial.failure for trial in finished):
        raise Infeasible(
            f"No candidate gave a model. With {finished[0].candidate.name}: {finished[0].failure}"
        )
    if not any(trial.figures for trial in finished):
        return _unjudged(comparison, hurried, trials, run)
    warnings, planned = list(leaderboard.failures(finished)), len(firsts) + len(others)
    if len(finished) < planned or any(trial.cut_short for trial in finished):
        whole = sum(not trial.cut_short for trial in finished)
        message = (
            f"Time ran out when {whole} of {planned} candidates had been tried in full. Raise max_seconds."
        )
        warnings.append(Notice("search_cut_short", message))
    if comparison.blends and any(map(blending.can_join, finished)):
        return blending.blended(comparison, trials, warnings, run)
    return _winner(comparison, trials, warnings, run)


def _screened(comparison: Comparison) -> Comparison:
    """All candidates lose the same outliers, and have the same warnings about the data."""
    base = screened(comparison.base)
    dropped = (comparison.base.examples.row_weights != base.examples.row_weights).nonzero()[0]

    def alike(plan: Plan) -> Plan:
        plan = plan._replace(warnings=base.warnings)
        if not len(dropped):
            return plan
        spec = plan.spec.model_copy(update={"outliers": base.spec.outliers})
        return plan._replace(spec=spec, examples=plan.examples.without(dropped))

    candidates = [each._replace(plan=alike(each.plan)) for each in comparison.candidates]
    return comparison._replace(base=base, candidates=candidates)


def _second_round(comparison: Comparison, trials: list[Trial], run: Run) -> list[int]:
    """The other candidates of the families that did well, the best family's first, while there is room.

    The first round has shown how this machine's pace compares with the estimates.
    """
    promise = _promise(comparison, [trial for trial in trials if trial.figures])
    others = [
        (-promise[each.plan.spec.model], number, each.seconds)
        for number, each in enumerate(comparison.candidates)
        if not each.is_first and each.plan.spec.model in promise
    ]
    pace = sum(trial.seconds for trial in trials) / (sum(trial.candidate.seconds for trial in trials) or 1.0)
    room, chosen = _OVERRUN * comparison.seconds - run.seconds, []
    for _, number, seconds in sorted(others):
        if pace * seconds < room:
            room -= pace * seconds
            chosen.append(number)
    return chosen


def _promise(comparison: Comparison, trials: list[Trial]) -> dict[str, float]:
    """The families that did well, each with its weight in the blend so far."""
    faults = [as_fault(comparison.metric, trial.figures[comparison.metric]) for trial in trials]
    near = {
        trial.spec["model"]: 0.0
        for trial, own in zip(trials, faults, strict=True)
        if own <= _NEAR * min(faults)
    }
    joining = [trial for trial in trials if blending.can_join(trial)]
    weights = blending.pooling(comparison, joining).best().weights if joining else np.zeros(0)
    return near | {
        trial.spec["model"]: weight
        for trial, weight in zip(joining, weights, strict=True)
        if weight >= _LEAST_WEIGHT
    }


def _winner(comparison: Comparison, trials: Trials, warnings: list[Notice], run: Run) -> DescribedModel:
    """The best candidate, trained as its own job would train it."""
    metric = leaderboard.common_metric(comparison.metric, trials.finished)
    ranked = leaderboard.ranked(trials.finished, metric)
    (name, plan, *_), figure = ranked[0].candidate, ranked[0].figures[metric]
    if run.time_left < 1.5 * ranked[0].seconds:  # too short to choose its lambda or its rounds again
        used = first_plan(Spec.model_validate(ranked[0].spec), plan.dataset, plan.examples)
        plan = plan._replace(spec=used.spec, settings=used.settings)
    prepared = trials.prepared(plan)
    fit = fit_prepared(plan, prepared, trials.labelled(run, name).within(plan.spec.model_dump_json()))
    reason = f"Of the {len(ranked)} that were tried, {name} has the best held-out {leaderboard.named(metric)}"
    reason += "." if figure is None else f": {figure:.4g}."
    if FAMILIES[comparison.base.spec.model].compares:
        reason += f" {leaderboard.against_linear(ranked, metric, figure)}"
    warnings = [*fit.warnings, *warnings, *leaderboard.optimism(ranked, metric)]
    fit = replace(fit, solver_reason=f"{reason} {fit.solver_reason}", warnings=warnings)
    weights = [float(trial is ranked[0]) for trial in ranked]
    trials.finish(name)
    model = described(plan, prepared, fit)
    return leaderboard.attached(
        model, [replace(ranked[0], spec=model.description["spec"]), *ranked[1:]], weights
    )


def _unjudged(comparison: Comparison, plan: Plan, trials: Trials, run: Run) -> DescribedModel:
    """The first candidate, by this plan, where there are too few rows or seconds to judge any."""
    first, lacking = comparison.candidates[0], "time" if comparison.base.validation else "rows"
    plan = plan._replace(folds=None, held_dataset=None)
    prepared = trials.prepared(plan)._replace(validation=())
    fit = trials.first_fit or fit_prepared(plan, prepared, trials.labelled(run, first.name))
    message = f"For lack of {lacking}, no candidate could be judged. The model is the first: {first.name}."
    model = described(
        plan, prepared, replace(fit, held_out=None).with_warning(Notice("search_cut_short", message))
    )
    trial = Trial(first, model.description["spec"], run.seconds, cut_short=True)
    trials.finish(first.name)
    return leaderboard.attached(model, [trial], [1.0])
