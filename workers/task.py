"""One attempt at a claimed job: load, fit, report, save."""

import logging

from sqlalchemy.exc import OperationalError

from service.backend import Backend
from service.errors import UserError
from service.schemas.spec import Spec
from service.store.jobs import Claim
from solvers.budget import Cancelled
from solvers.recipe import Infeasible, Unsupported
from workers.fitting import fit_model
from workers.lease import Lease

log = logging.getLogger(__name__)


def attempt(backend: Backend, claim: Claim) -> None:
    lease = Lease(backend.jobs, claim, backend.settings.lease_seconds)
    try:
        with lease:
            draft = fit_model(backend, Spec.model_validate(claim.spec), lease)
    except Cancelled:
        log.info("Job %s was cancelled or taken away", claim.job_id)
    except OperationalError:
        raise  # not the job's fault: it runs again when the lease has run out
    except Exception as error:
        failure = _explain(error)
        log.warning("Job %s failed: %s", claim.job_id, failure.code, exc_info=failure is not error)
        backend.jobs.fail(claim, failure.code, failure.message, lease.unsaved)
    else:
        if backend.jobs.succeed(claim, draft, lease.unsaved):
            log.info("Job %s made %s", claim.job_id, draft.id)
        else:
            backend.models.discard(draft)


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
