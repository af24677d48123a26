"""One attempt at a claimed job, or at helping with another worker's."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlalchemy.exc import OperationalError

from riskmin.service.backend import Backend
from riskmin.service.errors import UserError
from riskmin.service.schemas.spec import Spec
from riskmin.service.store.jobs import Claim
from riskmin.service.training.job import Job, run_job, work_for
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled, Infeasible, OutOfTime, Unsupported
from riskmin.solvers.core.run import Run
from riskmin.workers import helping, saving
from riskmin.workers.lease import Lease

log = logging.getLogger(__name__)

_NEGLIGIBLE_BYTES = 2**25  # beside a worker's own memory: no reason to fail a job that was accepted


def attempt(backend: Backend, claim: Claim) -> None:
    jobs, seconds, about = backend.jobs, backend.settings.lease_seconds, {"job_id": claim.job_id}
    lease = Lease(claim.job_id, lambda events: jobs.renew(claim, seconds, events))
    log.info("Started", extra=about)
    try:
        with lease:
            dispatch, checkpoint = helping.as_owner(backend, claim), saving.checkpoint_of(backend, claim)
            run = Run(
                lease.report, lease.lost, dispatch, backend.limits.job_bytes, checkpoint
            )  # starts the clock
            trained, description, metrics = run_job(_job(backend, claim), run, backend.cluster)
            draft = backend.models.draft(trained, claim.spec["dataset_id"], description, metrics)
        if jobs.succeed(claim, draft, lease.unsaved):
            log.info("Made %s", draft.id, extra=about)
            return
        backend.models.discard(draft)
        raise Cancelled
    except Cancelled:
        log.info("Cancelled or taken away", extra=about)
    except OperationalError:
        raise  # seldom the job's fault, so it is run again
    except Exception as error:
        failure = _explain(error)
        log.warning("Failed: %s", failure.code, exc_info=failure.code == "internal_error", extra=about)
        jobs.fail(claim, failure.code, failure.message, lease.unsaved)


def assist(backend: Backend, job_id: str, worker: str) -> None:
    """Do some of another worker's parts. Whatever goes wrong here, that worker will meet and report."""
    if not (batch := backend.parts.open_batch(job_id)):
        return
    seconds = backend.settings.lease_seconds
    try:
        with (
            suppress(Cancelled, OutOfTime),
            Lease(job_id, lambda _: backend.parts.renew(batch, worker, seconds)) as lease,
        ):
            run = Run(lease.report, lease.lost, memory=backend.limits.job_bytes)
            with threads.checked_by(run.check):
                work = work_for(helping.task_of(batch), _job(backend, batch.claim), run)
                helping.help_with(work, backend, batch, worker)
    except Exception as error:
        log.warning("Could not help: %s", _explain(error).code, extra={"job_id": job_id})
    backend.parts.renew(batch, worker, 0.0)


def _job(backend: Backend, claim: Claim) -> Job:
    limits = replace(backend.limits, job_bytes=max(backend.limits.job_bytes, _NEGLIGIBLE_BYTES))
    spec = Spec.model_validate(claim.spec)
    return Job(spec, backend.datasets.load, limits, partial(backend.datasets.cache, spec.dataset_id))


def _explain(error: Exception) -> UserError:
    match error:
        case UserError():
            return error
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
