"""One attempt at a claimed job, whatever its kind."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy.exc import OperationalError

from riskmin.service.backend import Backend
from riskmin.service.errors import UserError
from riskmin.service.jobs import importing, retraining, training
from riskmin.service.jobs.lease import Lease
from riskmin.service.store.jobs import Claim
from riskmin.service.store.ledger import Draft
from riskmin.solvers.core.errors import Cancelled

log = logging.getLogger(__name__)


class Kind(NamedTuple):
    run: Callable[..., Draft]  # is given the backend, the claim and the lease
    explain: Callable[[Exception], UserError]
    is_queued: bool  # for a worker, and so can be run again. Else the process that was asked runs it


KINDS = {
    "train": Kind(training.run, training.explain, is_queued=True),
    "retrain": Kind(retraining.run, training.explain, is_queued=True),
    "import": Kind(importing.run, importing.explain, is_queued=False),
}


def attempt(backend: Backend, claim: Claim, *prepared: object) -> None:
    """A job that is not queued also gets what its request has `prepared`."""
    kind, jobs, about = KINDS[claim.kind], backend.jobs, {"job_id": claim.job_id}
    lease = Lease(claim.job_id, lambda events: jobs.renew(claim, backend.settings.lease_seconds, events))
    log.info("Started", extra=about)
    try:
        with lease:
            draft = kind.run(backend, claim, lease, *prepared)
        if not jobs.succeed(claim, draft, lease.unsaved):
            backend.ledger.discard(draft.blob_key)
            raise Cancelled
        log.info("Made %s", draft.id, extra=about)
    except Cancelled:
        log.info("Cancelled or taken away", extra=about)
    except Exception as error:
        if isinstance(error, OperationalError) and kind.is_queued:
            raise  # seldom the job's fault, so it is run again
        failure = error if isinstance(error, UserError) else kind.explain(error)
        log.warning("Failed: %s", failure.code, exc_info=failure.code == "internal_error", extra=about)
        jobs.fail(claim, failure.code, failure.message, lease.unsaved)
