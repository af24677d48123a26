"""The way in: a spec, to the plan of its job and then to a model.

There are three kinds of job: one fit, a `search`, and `auto`. The last two compare candidates.
"""

from collections.abc import Callable

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.labels import refuse_measurement
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.comparing import auto, search
from riskmin.service.training.comparing.comparison import Comparison
from riskmin.service.training.comparing.running import run_comparison
from riskmin.service.training.comparing.trials import Trials
from riskmin.service.training.dependence.finding import CacheFor
from riskmin.service.training.describing import DescribedModel, described
from riskmin.service.training.fitting import aggregation, fit_prepared, prepare, screened
from riskmin.service.training.planning.distribution import ClusterAccess, ClusterUnavailable, is_quicker
from riskmin.service.training.planning.plan import Plan, TrainingJob, fits_in_memory, make_plan
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run, Work, WorkKey
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.objective.multiclass import score_count
from riskmin.solvers.training import work_of


def plan_job(
    spec: Spec,
    load: Callable[[str], Dataset],
    limits: Limits,
    has_cluster: bool = False,
    cache_for: CacheFor | None = None,
    only_checks: bool = False,
) -> Plan | Comparison:
    """Raises InvalidInput for all that can be known to be wrong before training."""
    if spec.distributed is True and not has_cluster:
        raise InvalidInput(
            "no_cluster", "distributed: there is no cluster, as RISKMIN_DASK_ADDRESS is not set."
        )
    job = TrainingJob(spec, load, limits, cache_for, only_checks)
    dataset = job.dataset(spec.dataset_id, "dataset_id")
    refuse_measurement(dataset, spec.target)
    if spec.weight_counts == "auto":
        counts = spec.weight is not None and aggregation.is_tally(spec, dataset, limits)
        job = job._replace(spec=spec.model_copy(update={"weight_counts": counts}))
    try:
        if spec.model in FAMILIES and not spec.search:
            return make_plan(job, dataset, has_cluster=has_cluster)
        if spec.distributed is True:
            raise Unsupported("distributed: a cluster fits one linear model, and this spec compares several.")
        return (search if spec.search else auto).comparison(job, dataset)
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None


def run_job(job: TrainingJob, run: Run, cluster: ClusterAccess | None = None) -> DescribedModel:
    with threads.checked_by(run.pulse):
        plan = plan_job(job.spec, job.load, job.limits, cluster is not None, job.cache_for)
    run = run.child(seconds=job.spec.max_seconds - run.seconds)
    if isinstance(plan, Comparison):
        return run_comparison(plan, run)
    if not (cluster and plan.is_distributed):
        return _fit(plan, run)
    size, scores = plan.size(), score_count(len(plan.examples.classes), plan.settings.multiclass == "ovo")
    fits_here, warnings = fits_in_memory(plan._replace(is_distributed=False), size), []
    needs_cluster = job.spec.distributed is True or not fits_here
    try:
        if needs_cluster or is_quicker(size, scores, cluster.threads()):
            with cluster.session(run.deadline) as session:
                return _fit(plan._replace(cluster=session), run.without_helpers())
    except ClusterUnavailable as error:
        if needs_cluster:
            raise
        warnings = [Notice(error.code, f"{error.message} The model was trained on one machine.")]
    plan = make_plan(plan.job, plan.dataset)
    return _fit(plan._replace(warnings=(*plan.warnings, *warnings)), run)


def work_for(key: WorkKey, job: TrainingJob, run: Run) -> Work:
    """For a helper: what the job's own worker has handed out. A job on a cluster hands out nothing."""
    plan = plan_job(job.spec, job.load, job.limits, cache_for=job.cache_for)
    run = run.child(seconds=job.spec.max_seconds - run.seconds)
    if isinstance(plan, Comparison):
        return Trials(plan.screened(), run).work(key.candidates, run)
    whole, validation, _ = prepare(plan := screened(plan), run)
    return work_of(key, whole.data, plan.settings, validation, run)


def _fit(plan: Plan, run: Run) -> DescribedModel:
    with threads.checked_by(run.pulse):
        plan = screened(plan)
    prepared = prepare(plan, run)
    return described(plan, prepared, fit_prepared(plan, prepared, run))
