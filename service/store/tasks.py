"""The numbered steps of a job's tasks, which its own worker and any idle ones take."""

import io
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, update

from riskmin.service.store import archives
from riskmin.service.store.database import Now, Repository, unflushed
from riskmin.service.store.jobs import Claim
from riskmin.service.store.tables import jobs, tasks
from riskmin.solvers.matrix.arrays import Arrays

_RESULTS_AT_ONCE = 16
_IS_FREE = tasks.c.result.is_(None) & (tasks.c.lease_until <= Now())


class Batch(NamedTuple):
    claim: Claim
    name: str

    @property
    def rows(self) -> ColumnElement[bool]:
        of_claim = (tasks.c.job_id == self.claim.job_id) & (tasks.c.claim == self.claim.number)
        return of_claim & (tasks.c.batch == self.name)

    def steps(self, numbers: Sequence[int]) -> ColumnElement[bool]:
        return self.rows & tasks.c.number.in_(numbers)

    def unlocked(self, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        """A write to several steps must not wait, or it could deadlock with one that drops them."""
        found = select(tasks.c.number).where(self.rows, *conditions).with_for_update(skip_locked=True)
        return self.rows & tasks.c.number.in_(found.correlate(None))


class Tasks(Repository):
    """A step is free while it has no result and no live lease. Doing one twice gives the same result."""

    def post(self, batch: Batch, steps: range) -> None:
        claim = batch.claim
        rows = insert(tasks).values(
            job_id=claim.job_id, claim=claim.number, batch=batch.name, lease_until=0.0
        )
        with unflushed(self._engine) as connection:
            if claim.lock(connection):  # or the job could end, and drop its tasks, in between
                connection.execute(delete(tasks).where(tasks.c.job_id == claim.job_id))
                connection.execute(rows, [{"number": step} for step in steps])

    def open_batch(self, job_id: str) -> Batch | None:
        """If the job has a free step."""
        query = select(tasks.c.claim, tasks.c.batch, jobs.c.kind, jobs.c.spec).join(jobs)
        is_open = (jobs.c.claims == tasks.c.claim) & (jobs.c.status == "running") & _IS_FREE
        row = self._first(query.where(jobs.c.id == job_id, is_open).limit(1))
        return Batch(Claim(job_id, row.claim, row.kind, row.spec), row.batch) if row else None

    def take(self, batch: Batch, among: Sequence[int], worker: str | None, seconds: float) -> int | None:
        """Hold the first of these steps that is free."""
        first = select(func.min(tasks.c.number)).where(batch.steps(among), _IS_FREE)
        while True:
            step: int | None = self._value(first)
            if step is None or self.hold(batch, [step], worker, seconds):
                return step

    def hold(self, batch: Batch, steps: Sequence[int], worker: str | None, seconds: float) -> bool:
        """Whether any of them was free."""
        hold = update(tasks).where(batch.unlocked(tasks.c.number.in_(steps), _IS_FREE))
        return bool(self._write(hold.values(worker=worker, lease_until=Now() + seconds), flush=False))

    def renew(self, batch: Batch, worker: str, seconds: float) -> bool:
        """False once the batch or its job has ended. With no seconds, this frees the worker's steps."""
        own = batch.unlocked(tasks.c.worker == worker, tasks.c.result.is_(None))
        self._write(update(tasks).where(own).values(lease_until=Now() + seconds), flush=False)
        return bool(self._value(select(exists().where(batch.rows) & exists().where(batch.claim.held))))

    def finish(self, batch: Batch, step: int, worker: str, results: Sequence[Arrays]) -> bool:
        """False if another worker came to the step first."""
        archives.write(buffer := io.BytesIO(), results)
        finish = update(tasks).where(batch.steps([step]), _IS_FREE | (tasks.c.worker == worker))
        return bool(self._write(finish.values(result=buffer.getvalue()), flush=False))

    def results(self, batch: Batch, steps: Sequence[int]) -> dict[int, Sequence[Arrays]]:
        """Some of those that are done."""
        query = select(tasks.c.number, tasks.c.result).where(batch.steps(steps), tasks.c.result.is_not(None))
        rows = self._all(query.limit(_RESULTS_AT_ONCE))
        return {step: archives.read(io.BytesIO(result))[0] for step, result in rows}

    def drop(self, batch: Batch, steps: range) -> None:
        self._write(delete(tasks).where(batch.rows, tasks.c.number.between(steps[0], steps[-1])), flush=False)
