"""The way in: a spec, to the plan of its job and then to a model."""

from collections.abc import Callable

from service.data.dataset import Dataset
from service.data.options import Limits
from service.schemas.spec import Spec
from service.training.comparing.planning import Comparison, compares, plan_comparison
from service.training.comparing.running import run_comparison
from service.training.fitting import DescribedModel, fit_plan, screened
from service.training.plan import Plan, make_plan
from solvers.compute import threads
from solvers.core.run import Run
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Shelf


def plan_job(spec: Spec, load: Callable[[str], Dataset], limits: Limits) -> Plan | Comparison:
    """Raises InvalidInput for all that can be known to be wrong before training."""
    return (plan_comparison if compares(spec) else make_plan)(spec, load, limits)


def run_job(
    spec: Spec,
    load: Callable[[str], Dataset],
    limits: Limits,
    shelf_for: Callable[[Features], Shelf],
    run: Run,
) -> DescribedModel:
    plan = plan_job(spec, load, limits)
    run = run.child(seconds=spec.max_seconds - run.seconds)
    if isinstance(plan, Comparison):
        return run_comparison(plan, shelf_for, run)
    with threads.checked_by(run.pulse):
        plan = screened(plan)
    return fit_plan(plan, shelf_for, run)
