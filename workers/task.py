"""One attempt at a claimed job, or at helping with another worker's."""

import logging
from contextlib import suppress

from sqlalchemy.exc import OperationalError

from service.backend import Backend
from service.errors import UserError
from service.schemas.spec import Spec
from service.store.jobs import Claim
from service.training.fitting import fit_model
from solvers.convex.budget import Cancelled
from solvers.core.run import FOLDS
from solvers.core.settings import Infeasible, Unsupported
from workers import helping
from workers.lease import Lease

log = logging.getLogger(__name__)


def attempt(backend: Backend, claim: Claim) -> None:
    jobs, seconds, about = backend.jobs, backend.settings.lease_seconds, {"job_id": claim.job_id}
    lease = Lease(claim.job_id, lambda events: jobs.renew(claim, seconds, events))
    log.info("Started", extra=about)
    try:
        with lease:
            draft = fit_model(
                backend, Spec.model_validate(claim.spec), lease, helping.as_owner(backend, claim, lease.lost)
            )
        if jobs.succeed(claim, draft, lease.unsaved):
            log.info("Made %s", draft.id, extra=about)
            return
        backend.models.discard(draft)
        raise Cancelled
    except Cancelled:
        log.info("Cancelled or taken away", extra=about)
    except OperationalError:
        raise  # not the job's fault: it is handed back
    except Exception as error:
        failure = _explain(error)
        log.warning("Failed: %s", failure.code, exc_info=failure.code == "internal_error", extra=about)
        jobs.fail(claim, failure.code, failure.message, lease.unsaved)


def assist(backend: Backend, job_id: str, worker: str) -> None:
    """Do some of another worker's parts. Whatever goes wrong here, that worker will meet and report."""
    if not (batch := backend.parts.open_batch(job_id)):
        return
    spec, seconds = Spec.model_validate(batch.claim.spec), backend.settings.lease_seconds
    try:
        with (
            suppress(Cancelled),
            Lease(job_id, lambda _: backend.parts.renew(batch, worker, seconds)) as lease,
        ):
            share = helping.as_helper(backend, batch, worker)
            fit_model(backend, spec, lease, share, cross_validate=batch.name == FOLDS)
    except Exception as error:
        log.warning("Could not help: %s", _explain(error).code, extra={"job_id": job_id})
    backend.parts.renew(batch, worker, 0.0)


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
                "The worker has too little memory for this job. A linear model of a matrix, with scale none, "
                "needs least.",
            )
        case OSError():
            return UserError("storage_failed", f"The worker could not use its storage: {error.strerror}.")
    return UserError("internal_error", f"Training raised {type(error).__name__}. The worker's log has more.")
