"""The numbered steps of a job's folds or classes, which its own worker and any idle ones take."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Engine, delete, exists, func, insert, select, update

from riskmin.service.store.database import Now, unflushed
from riskmin.service.store.jobs import Claim
from riskmin.service.store.tables import jobs, parts
from riskmin.solvers.matrix.arrays import Arrays

_RESULTS_AT_ONCE = 16


class Batch(NamedTuple):
    claim: Claim
    name: str

    @property
    def rows(self) -> ColumnElement[bool]:
        return (
            (parts.c.job_id == self.claim.job_id)
            & (parts.c.claim == self.claim.number)
            & (parts.c.batch == self.name)
        )

    def steps(self, numbers: Sequence[int]) -> ColumnElement[bool]:
        return self.rows & parts.c.number.in_(numbers)

    def unlocked(self, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        """A write to several steps must not wait, or it could deadlock with one that drops them."""
        found = select(parts.c.number).where(self.rows, *conditions).with_for_update(skip_locked=True)
        return self.rows & parts.c.number.in_(found.correlate(None))


class Parts:
    """A step is free while it has no result and no live lease. Doing one twice gives the same result."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def post(self, batch: Batch, steps: range) -> None:
        job_id, number, _ = batch.claim
        rows = [{"job_id": job_id, "claim": number, "batch": batch.name, "number": step} for step in steps]
        with unflushed(self._engine) as connection:
            # This locks the job's row, so that it cannot end, and drop its parts, in between.
            if connection.execute(update(jobs).where(batch.claim.held).values(claims=number)).rowcount:
                connection.execute(delete(parts).where(parts.c.job_id == job_id))
                connection.execute(insert(parts).values(lease_until=0.0), rows)

    def open_batch(self, job_id: str) -> Batch | None:
        """If the job has a free step."""
        query = select(parts.c.claim, parts.c.batch, jobs.c.spec).join(jobs, jobs.c.claims == parts.c.claim)
        query = query.where(
            parts.c.job_id == job_id, jobs.c.id == job_id, jobs.c.status == "running", _free()
        )
        with self._engine.connect() as connection:
            row = connection.execute(query.limit(1)).first()
        return Batch(Claim(job_id, row.claim, row.spec), row.batch) if row else None

    def take(self, batch: Batch, among: Sequence[int], worker: str | None, seconds: float) -> int | None:
        """Hold the first of these steps that is free."""
        first = select(func.min(parts.c.number)).where(batch.steps(among), _free())
        while True:
            with self._engine.connect() as connection:
                step: int | None = connection.scalar(first)
            if step is None or self.hold(batch, [step], worker, seconds):
                return step

    def hold(self, batch: Batch, steps: Sequence[int], worker: str | None, seconds: float) -> bool:
        """Whether any of them was free."""
        hold = update(parts).where(batch.unlocked(parts.c.number.in_(steps), _free()))
        with unflushed(self._engine) as connection:
            return bool(connection.execute(hold.values(worker=worker, lease_until=Now() + seconds)).rowcount)

    def renew(self, batch: Batch, worker: str, seconds: float) -> bool:
        """False once the batch or its job has ended. With no seconds, this frees the worker's steps."""
        own = batch.unlocked(parts.c.worker == worker, parts.c.result.is_(None))
        with unflushed(self._engine) as connection:
            connection.execute(update(parts).where(own).values(lease_until=Now() + seconds))
            return bool(
                connection.scalar(select(exists().where(batch.rows) & exists().where(batch.claim.held)))
            )

    def finish(self, batch: Batch, step: int, worker: str, result: Arrays) -> bool:
        """False if another worker came to the step first."""
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **result)
        finish = update(parts).where(batch.steps([step]), _free() | (parts.c.worker == worker))
        with unflushed(self._engine) as connection:
            return bool(connection.execute(finish.values(result=buffer.getvalue())).rowcount)

    def results(self, batch: Batch, steps: Sequence[int]) -> dict[int, Arrays]:
        """Some of those that are done."""
        query = select(parts.c.number, parts.c.result).where(batch.steps(steps), parts.c.result.is_not(None))
        with self._engine.connect() as connection:
            rows = connection.execute(query.limit(_RESULTS_AT_ONCE))
            return {step: dict(np.load(io.BytesIO(result), allow_pickle=False)) for step, result in rows}

    def drop(self, batch: Batch, steps: range) -> None:
        with unflushed(self._engine) as connection:
            connection.execute(delete(parts).where(batch.rows, parts.c.number.between(steps[0], steps[-1])))


def _free() -> ColumnElement[bool]:
    return parts.c.result.is_(None) & (parts.c.lease_until <= Now())
