"""The state machine of every kind of job. Each change of status is one conditional UPDATE in this file.

queued -> running -> succeeded | failed
running -> queued               handed back, or the lease ran out
queued | running -> cancelled
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.schemas.spec import Spec
from riskmin.service.store import job_times
from riskmin.service.store.database import Now, unflushed
from riskmin.service.store.datasets import DESCRIPTION
from riskmin.service.store.ledger import Draft, abandon
from riskmin.service.store.records import Page, Records, new_id
from riskmin.service.store.tables import holds, jobs, progress, tasks

UNFINISHED = ("queued", "running")
STATUSES = (*UNFINISHED, "succeeded", "failed", "cancelled")
MAX_ATTEMPTS = 3
MAX_OUTAGES = 5
IDEMPOTENCY_SECONDS = 24 * 3600

Figures = dict[str, Any]  # one event of progress, without its `seq`

_IMPORT_KEPT_SECONDS = 7 * 86400  # after its end
_IDS_AT_ONCE = 10_000  # a query may have 32,766 parameters on SQLite
_STATES = select(jobs.c.id, jobs.c.status, jobs.c.last_seq).where(jobs.c.id.in_(bindparam("ids")))
_QUEUED = select(func.count()).where(jobs.c.status == "queued")
_TAKE = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"), jobs.c.status == "queued")
    .values(status="running", attempts=jobs.c.attempts + 1, claims=jobs.c.claims + 1)
    .values(started_at=Now(), lease_until=Now() + bindparam("seconds"))
    .returning(jobs)
)
_RELEASES = [delete(table).where(table.c.job_id == bindparam("job")) for table in (holds, tasks)]
_IS_RECENT = jobs.c.created_at > Now() - IDEMPOTENCY_SECONDS


class Claim(NamedTuple):
    """A process's right to a job. Once the job is cancelled or taken away, its writes change nothing."""

    job_id: str
    number: int
    kind: str
    spec: dict[str, Any]

    @property
    def held(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.job_id) & (jobs.c.claims == self.number) & (jobs.c.status == "running")

    def lock(self, connection: Connection, **values: Any) -> Row[Any] | None:
        """If the claim holds: the job's row, changed to `values`. The job cannot end before the commit."""
        change = update(jobs).where(self.held).values(claims=self.number, **values)
        return connection.execute(change.returning(jobs.c.last_seq, jobs.c.checkpoint_key)).first()


class Jobs(Records):
    """Those that wait in the queue for a worker. What is done with a claim is the same for every kind."""

    table, noun = jobs, "job"
    _own = jobs.c.kind != "import"
    _max_attempts = MAX_ATTEMPTS
    _lost = "worker_lost", f"The worker was lost in each of {MAX_ATTEMPTS} attempts. It may be out of memory."

    # What a user does.

    def submit(
        self,
        spec: dict[str, Any],
        idempotency_key: str | None = None,
        kind: str = "train",
        retraining: dict[str, Any] | None = None,
    ) -> str:
        """Queue a job and return its id, or the id of the job that already has this key."""
        id, dataset_id = new_id(self.noun), spec["dataset_id"]
        others = (spec.get("validation") or {}).get("dataset_id"), (retraining or {}).get("held_dataset_id")
        used = sorted({dataset_id, *filter(None, others)})
        described = self._value(DESCRIPTION, id=dataset_id)
        row = {"id": id, "kind": kind, "dataset_id": dataset_id, "spec": spec, "status": "queued"}
        row["dataset_name"] = described and described["name"]
        row["retraining"] = retraining
        try:
            with self._engine.begin() as connection:
                if idempotency_key:
                    row["idempotency_digest"] = digest = _digest(idempotency_key)
                    expired = (jobs.c.idempotency_digest == digest) & ~_IS_RECENT
                    connection.execute(update(jobs).where(expired).values(idempotency_digest=None))
                connection.execute(insert(jobs), row)
                connection.execute(insert(holds), [{"job_id": id, "dataset_id": each} for each in used])
        except IntegrityError:
            asked = retraining["request"] if retraining else spec
            if idempotency_key and (earlier := self.submitted_before(asked, idempotency_key)):
                return earlier
            message = f"dataset_id: {' or '.join(used)} has been deleted."
            raise InvalidInput("dataset_not_found", message) from None
        return id

    def submitted_before(self, asked: dict[str, Any], idempotency_key: str) -> str | None:
        """`asked` is a spec, or a request to retrain with its `alias`."""
        same_key = (jobs.c.idempotency_digest == _digest(idempotency_key)) & _IS_RECENT
        if not (earlier := self._first(select(jobs.c.id, jobs.c.spec, jobs.c.retraining).where(same_key))):
            return None
        if earlier.retraining or "alias" in asked:
            is_same = asked == (earlier.retraining or {}).get("request")
        else:  # the earlier one may be from a release whose specs had fewer fields
            is_same = Spec.model_validate(earlier.spec) == Spec.model_validate(asked)
        if not is_same:
            message = f"This Idempotency-Key made job {earlier.id} from another body. Send a new key."
            raise InvalidInput("idempotency_key_reused", message)
        return earlier.id

    def retrainings(self, alias: str, **filters: Any) -> Page:
        """The name is compared here, since PostgreSQL cannot look into JSON that holds a NUL."""
        return self.page(**filters, kind="retrain", passes=lambda row: self._record(row)["alias"] == alias)

    def cancel(self, id: str) -> None:
        """A finished job stays as it is."""
        self._row(id)
        with self._engine.begin() as connection:
            _finish(connection, (jobs.c.id == id) & jobs.c.status.in_(UNFINISHED), status="cancelled")

    def delete(self, id: str) -> None:
        if (status := self._row(id).status) in UNFINISHED:
            raise Conflict("job_unfinished", f"Job {id} is {status}. Wait for it, or cancel it first.")
        self._write(delete(jobs).where(jobs.c.id == id))

    # What the holder of a claim does. False means that the claim no longer holds.

    def claim(self, id: str, lease_seconds: float) -> Claim | None:
        with unflushed(self._engine) as connection:
            row = connection.execute(_TAKE, {"job": id, "seconds": lease_seconds}).first()
            if row and row.claims == 1:
                job_times.record(connection, "wait", [row.started_at - row.created_at])
        return Claim(id, row.claims, row.kind, row.spec) if row else None

    def renew(self, claim: Claim, lease_seconds: float, events: Sequence[Figures] = ()) -> bool:
        with unflushed(self._engine) as connection:
            return _append(connection, claim, events, lease_until=Now() + lease_seconds)

    def succeed(self, claim: Claim, result: Draft, events: Sequence[Figures] = ()) -> bool:
        with self._engine.begin() as connection:
            if held := _append(connection, claim, events):
                _finish(
                    connection,
                    claim.held,
                    status="succeeded",
                    result_id=result.id,
                    converged=result.converged,
                )
                result.commit(connection)
        return held

    def fail(self, claim: Claim, code: str, message: str, events: Sequence[Figures] = ()) -> bool:
        with self._engine.begin() as connection:
            if held := _append(connection, claim, events):
                _fail(connection, claim.held, code, message)
        return held

    def hand_back(self, claim: Claim) -> bool:
        """Queue the job again without using up an attempt."""
        with self._engine.begin() as connection:
            return bool(_requeue(connection, claim.held, attempts=jobs.c.attempts - 1))

    def retry_after_outage(self, claim: Claim) -> None:
        """Likewise, but not for ever: the job itself may be what the database cannot take."""
        message = f"The database failed in each of {MAX_OUTAGES} runs. The worker's log has the cause."
        with self._engine.begin() as connection:
            _fail(connection, claim.held & (jobs.c.outages + 1 >= MAX_OUTAGES), "database_failed", message)
            _requeue(connection, claim.held, attempts=jobs.c.attempts - 1, outages=jobs.c.outages + 1)

    # What the sweeper does.

    def recover_expired(self) -> list[str]:
        """Take jobs from processes that have fallen silent, and return those that are queued again."""
        expired = self._own & (jobs.c.status == "running") & (jobs.c.lease_until < Now())
        with self._engine.begin() as connection:
            _fail(connection, expired & (jobs.c.attempts >= self._max_attempts), *self._lost)
            return _requeue(connection, expired & (jobs.c.attempts < self._max_attempts))

    def oldest_queued(self, limit: int) -> list[str]:
        query = select(jobs.c.id).where(jobs.c.status == "queued").order_by(jobs.c.number).limit(limit)
        return [row.id for row in self._all(query)]

    # Watching.

    def states(self, ids: Sequence[str]) -> dict[str, tuple[str, int]]:
        """The status and the last `seq` of those jobs that exist."""
        return {
            id: (status, seq)
            for first in range(0, len(ids), _IDS_AT_ONCE)
            for id, status, seq in self._all(_STATES, ids=ids[first : first + _IDS_AT_ONCE])
        }

    def count_queued(self) -> int:
        return self._value(_QUEUED)

    def counts(self) -> dict[str, int]:
        query = select(jobs.c.status, func.count().label("jobs")).where(self._own).group_by(jobs.c.status)
        return dict.fromkeys(STATUSES, 0) | {row.status: row.jobs for row in self._all(query)}

    def progress(self, id: str, limit: int, after: int | None = None) -> Page:
        query = select(progress.c.seq.label("number"), progress.c.figures).order_by(progress.c.seq)
        rows = self._all(query.where(progress.c.job_id == id, progress.c.seq > (after or 0)).limit(limit + 1))
        return Page.of(rows, limit, lambda row: {"seq": row.number, **row.figures})

    def _select(self) -> Select[Any]:
        latest = (progress.c.job_id == jobs.c.id) & (progress.c.seq == jobs.c.last_seq)
        return select(jobs, progress.c.figures).outerjoin(progress, latest).where(self._own)

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        latest = {"seq": row.last_seq, **row.figures} if row.figures else None
        own = row.retraining or {}
        return row._asdict() | own | own.get("request", {}) | {"progress": latest, "model_id": row.result_id}

    def _name(self, row: Row[Any]) -> str | None:
        return row.spec.get("name")


class Imports(Jobs):
    """Never queued, since workers may be busy, absent, or unable to see the files."""

    noun = "import"
    _own = jobs.c.kind == "import"
    _max_attempts = 1
    _lost = "import_lost", "The server that ran the import stopped. Start it again."

    def begin(self, name: str, uri: str, bytes_total: int, lease_seconds: float) -> Claim:
        """Already claimed by the caller. It has no `started_at`, so it is not among the jobs' times."""
        id, spec = new_id(self.noun), {"name": name, "uri": uri, "bytes_total": bytes_total}
        row = insert(jobs).values(id=id, kind="import", dataset_id="", spec=spec, status="running")
        self._write(
            delete(jobs).where(self._own, jobs.c.finished_at < Now() - _IMPORT_KEPT_SECONDS),
            row.values(attempts=1, claims=1, lease_until=Now() + lease_seconds),
        )
        return Claim(id, 1, "import", spec)

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return row._asdict() | row.spec | (row.figures or {"bytes_done": 0}) | {"dataset_id": row.result_id}


def record_retraining(connection: Connection, job_id: str, retraining: dict[str, Any]) -> None:
    """With its outcome, in the transaction that makes the job succeed."""
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(retraining=retraining))


def _append(connection: Connection, claim: Claim, events: Sequence[Figures], **values: Any) -> bool:
    """Add progress if the claim holds."""
    job = claim.lock(connection, last_seq=jobs.c.last_seq + len(events), **values)
    if job and events:
        numbered = enumerate(events, start=job.last_seq - len(events) + 1)
        rows = [{"job_id": claim.job_id, "seq": seq, "figures": figures} for seq, figures in numbered]
        connection.execute(insert(progress), rows)
    return job is not None


def _finish(connection: Connection, which: ColumnElement[bool], **values: Any) -> None:
    end = update(jobs).where(which).values(finished_at=Now(), lease_until=None, **values)
    columns = jobs.c.id, jobs.c.started_at, jobs.c.finished_at, jobs.c.checkpoint_key
    ended = connection.execute(end.returning(*columns)).all()
    for job in ended:
        if job.checkpoint_key:
            abandon(connection, job.checkpoint_key, at_once=True)
        for release in _RELEASES:
            connection.execute(release, {"job": job.id})
    job_times.record(connection, "run", [job.finished_at - job.started_at for job in ended if job.started_at])


def _fail(connection: Connection, which: ColumnElement[bool], code: str, message: str) -> None:
    _finish(connection, which, status="failed", error={"code": code, "message": message})


def _requeue(connection: Connection, which: ColumnElement[bool], **values: Any) -> list[str]:
    release = update(jobs).where(which).values(status="queued", lease_until=None, started_at=None, **values)
    return list(connection.scalars(release.returning(jobs.c.id)))


def _digest(idempotency_key: str) -> str:
    return hashlib.sha256(idempotency_key.encode()).hexdigest()
