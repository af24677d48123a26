"""The kind of job that makes a model from a spec, and helping another worker with one."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from riskmin.service.backend import Backend
from riskmin.service.encoders.running import reported_to
from riskmin.service.errors import UserError
from riskmin.service.jobs import helping, saving
from riskmin.service.jobs.lease import Lease
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.spec import Spec, as_stored
from riskmin.service.store.jobs import Claim
from riskmin.service.store.ledger import Draft
from riskmin.service.training.job import TrainingJob, run_job, work_for
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled, Infeasible, OutOfTime, Unsupported
from riskmin.solvers.core.run import Progress, Run

log = logging.getLogger(__name__)

_NEGLIGIBLE_BYTES = 2**25  # beside a worker's own memory: no reason to fail a job that was accepted


def run(backend: Backend, claim: Claim, lease: Lease) -> Draft:
    return train(backend, claim, lease)[1]


def train(backend: Backend, claim: Claim, lease: Lease, **about: Any) -> tuple[TrainedModel, Draft]:
    """`about` is added to the model's description. That keeps the spec as asked, to outlive the job."""
    dispatch, checkpoint = helping.as_owner(backend, claim), saving.checkpoint_of(backend, claim)

    def report(event: Progress) -> None:
        lease.report(vars(event) | {"start": claim.number})

    own = Run(report, lease.lost, dispatch, backend.limits.job_bytes, checkpoint)
    with reported_to(own.report_encoding):
        trained, description, metrics = run_job(_job(backend, claim), own, backend.cluster)
    warnings = description["warnings"] + about.get("warnings", [])
    description |= {"asked_spec": claim.spec} | about | {"warnings": warnings}
    draft = backend.models.draft(trained, claim.spec["dataset_id"], description, metrics, claim.job_id)
    return trained, draft


def assist(backend: Backend, job_id: str, worker: str) -> None:
    """Do some of another worker's tasks. Whatever goes wrong here, that worker will meet and report."""
    if not (batch := backend.tasks.open_batch(job_id)):
        return
    lease = Lease(job_id, lambda _: backend.tasks.renew(batch, worker, backend.settings.lease_seconds))
    own = Run(cancelled=lease.lost, memory=backend.limits.job_bytes)
    try:
        with suppress(Cancelled, OutOfTime), lease, threads.checked_by(own.check):
            work = work_for(helping.key_of(batch), _job(backend, batch.claim), own)
            helping.help_with(work, backend, batch, worker)
    except Exception as error:
        cause = error if isinstance(error, UserError) else explain(error)
        log.warning("Could not help: %s", cause.code, extra={"job_id": job_id})
    backend.tasks.renew(batch, worker, 0.0)


def _job(backend: Backend, claim: Claim) -> TrainingJob:
    limits = replace(backend.limits, job_bytes=max(backend.limits.job_bytes, _NEGLIGIBLE_BYTES))
    spec = Spec.model_validate(as_stored(claim.spec))
    return TrainingJob(spec, backend.datasets.load, limits, partial(backend.datasets.cache, spec.dataset_id))


def explain(error: Exception) -> UserError:
    match error:
        case Unsupported():
            return UserError("unsupported", str(error))
        case Infeasible():
            return UserError("infeasible", str(error))
        case MemoryError():
            return UserError(
                "out_of_memory",
                "The worker has too little memory for this job. A matrix with the default model and scale "
                "none needs least.",
            )
        case OSError():
            return UserError("storage_failed", f"The worker could not use its storage: {error.strerror}.")
    return UserError("internal_error", f"Training raised {type(error).__name__}. The worker's log has more.")
