"""Making up for dead processes, lost messages and orphaned files. Every process sweeps; twice is harmless."""

import logging
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.backend import Backend
from riskmin.service.temporary import sweep_temporary

log = logging.getLogger(__name__)

_REPUBLISHED_AT_ONCE = 20


def sweep(backend: Backend, idle: bool) -> None:
    """`idle`: no message has reached this worker since the last sweep, though it was free to take one."""
    with suppress(OSError):
        sweep_temporary()
        backend.blobs.clear_scratch(backend.settings.orphan_seconds)
    try:
        backend.workers.forget_silent()
        backend.imports.recover_expired()
        waiting = backend.jobs.recover_expired()
        for job_id in waiting:
            log.warning("The lease ran out; queued again", extra={"job_id": job_id})
        if idle:
            # With a backlog no worker is idle, so a job that is still queued has lost its message.
            waiting = backend.jobs.oldest_queued(_REPUBLISHED_AT_ONCE)
        for job_id in waiting:
            if not backend.queue.publish(job_id):
                break
        backend.ledger.sweep(backend.settings.orphan_seconds)
        backend.ledger.drop_stale_copies()
        backend.logs.tidy()
    except SQLAlchemyError as error:
        log.warning("The database is out of reach, or needs `riskmin migrate`: %s", error)
