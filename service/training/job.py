"""The way in: a spec, to the plan of its job and then to a model."""

from collections.abc import Callable
from typing import NamedTuple

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training import aggregation
from riskmin.service.training.comparing.planning import Comparison, compares, plan_comparison
from riskmin.service.training.comparing.running import run_comparison
from riskmin.service.training.comparing.trials import Trials
from riskmin.service.training.dependence import finding
from riskmin.service.training.describing import DescribedModel, described
from riskmin.service.training.distribution import Cluster, ClusterUnavailable, is_quicker
from riskmin.service.training.fitting import fit_prepared, prepare, screened
from riskmin.service.training.plan import Examine, Plan, check_memory, dataset_of, make_plan, size_of
from riskmin.service.training.splitting import Findings
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run, Task, Work
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Cache
from riskmin.solvers.objective.multiclass import score_count
from riskmin.solvers.training import work_of


class TrainingJob(NamedTuple):
    spec: Spec
    load: Callable[[str], Dataset]
    limits: Limits
    cache_for: Callable[[Features], Cache]  # a place to keep what is derived from the dataset's own values

    def examine(self, plan: Plan, holds_out: bool) -> Findings:
        return finding.examine(plan, holds_out, self.cache_for)


def plan_job(
    spec: Spec,
    load: Callable[[str], Dataset],
    limits: Limits,
    has_cluster: bool = False,
    examine: Examine | None = None,
) -> Plan | Comparison:
    """Raises InvalidInput for all that can be known to be wrong before training."""
    if spec.distributed is True and not has_cluster:
        raise InvalidInput(
            "no_cluster", "distributed: there is no cluster, as RISKMIN_DASK_ADDRESS is not set."
        )
    if spec.weight_counts == "auto":
        counts = spec.weight is not None and aggregation.is_tally(spec, dataset_of(spec, load), limits)
        spec = spec.model_copy(update={"weight_counts": counts})
    if not compares(spec):
        return make_plan(spec, load, limits, examine, has_cluster=has_cluster)
    if spec.distributed is True:
        raise InvalidInput(
            "unsupported", "distributed: a cluster fits one linear model, and this spec compares several."
        )
    return plan_comparison(spec, load, limits, examine)


def run_job(job: TrainingJob, run: Run, cluster: Cluster | None = None) -> DescribedModel:
    spec, load, limits, cache_for = job
    with threads.checked_by(run.pulse):
        plan = plan_job(spec, load, limits, cluster is not None, job.examine)
    run = run.child(seconds=spec.max_seconds - run.seconds)
    if isinstance(plan, Comparison):
        return run_comparison(plan, cache_for, run)
    if not (cluster and plan.is_distributed):
        return _fit(plan, cache_for, run)
    needs_cluster, warnings = spec.distributed is True or not _fits_here(plan, limits), []
    try:
        if needs_cluster or _is_quicker_on(cluster, plan):
            with cluster.session(run.deadline) as session:
                return _fit(plan._replace(cluster=session), cache_for, run.without_helpers())
    except ClusterUnavailable as error:
        if needs_cluster:
            raise
        warnings = [Notice(error.code, f"{error.message} The model was trained on one machine.")]
    plan = make_plan(spec, load, limits, job.examine)
    return _fit(plan._replace(warnings=(*plan.warnings, *warnings)), cache_for, run)


def work_for(task: Task, job: TrainingJob, run: Run) -> Work:
    """For a helper: what the job's own worker has handed out. A job on a cluster hands out nothing."""
    plan = plan_job(job.spec, job.load, job.limits, examine=job.examine)
    run = run.child(seconds=job.spec.max_seconds - run.seconds)
    if isinstance(plan, Comparison):
        return Trials(plan.screened(), job.cache_for, run).work(task.candidates, run)
    whole, validation, _ = prepare(plan := screened(plan), job.cache_for, run)
    return work_of(task, whole.data, plan.settings, validation, run)


def _fit(plan: Plan, cache_for: Callable[[Features], Cache], run: Run) -> DescribedModel:
    with threads.checked_by(run.pulse):
        plan = screened(plan)
    prepared = prepare(plan, cache_for, run)
    return described(plan, prepared, fit_prepared(plan, prepared, run))


def _fits_here(plan: Plan, limits: Limits) -> bool:
    try:
        check_memory(plan._replace(is_distributed=False), size_of(plan), limits)
    except Unsupported:
        return False
    return True


def _is_quicker_on(cluster: Cluster, plan: Plan) -> bool:
    scores = score_count(len(plan.examples.classes), plan.settings.multiclass == "ovo")
    return is_quicker(size_of(plan), scores, cluster.threads())
