"""The best of many figures is partly luck. So each part of the held-out rows judges the others' choice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskmin.service.training.comparing.leaderboard import named
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.fitting import StandIn
from riskmin.solvers.core.predictions import as_fault
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.training import try_out

_NOTABLE = 0.02  # of a figure


def allowed_for(
    ranked: Sequence[Trial], metric: Metric, trials: Trials, seconds: float, run: Run
) -> tuple[list[StandIn], list[Notice]]:
    """The candidates that stand in for the winner, if luck matters and they take no more than `seconds`."""
    judged = [trial for trial in ranked if trial.figures]
    faults = np.array([[as_fault(metric, part[metric]) for part in trial.by_part] for trial in judged])
    if len(faults) < 2 or not np.isfinite(faults).all() or (own := judged[0].figures[metric]) is None:
        return [], []
    chosen = (faults.sum(axis=1, keepdims=True) - faults).argmin(axis=0)
    luck = faults[chosen, np.arange(len(chosen))].mean() - faults[0].mean()
    if luck <= _NOTABLE * faults[0].mean():
        return [], []
    # To keep every trial's scores would take memory for each, so these few are tried again.
    rivals = {judged[number]: np.flatnonzero(chosen == number) for number in sorted(set(chosen) - {0})}
    stand_ins, quiet = [], replace(run.child(seconds=seconds), on_progress=lambda _: None)
    for trial, parts in rivals.items() if sum(each.seconds for each in rivals) < seconds else ():
        plan = trial.candidate.plan
        whole, validation, _ = trials.prepared(plan)
        fit = try_out(whole.data, plan.settings, validation, quiet.without_checkpoint().without_helpers())
        stand_ins.append(StandIn(fit, parts))
    message = (
        f"The held-out rows also chose this model from {len(faults)}, so its {named(metric)} of {own:.3g} "
        "in the leaderboard flatters it. "
    )
    if stand_ins and quiet.in_time():
        return stand_ins, [Notice("lucky_winner", message + "The figures in `validation` allow for that.")]
    fair = as_fault(metric, as_fault(metric, own) + luck)
    message += f"So does `validation`, for lack of time. On new rows, expect about {fair:.3g}."
    return [], [Notice("lucky_winner", message)]
