"""A job's folds or classes, which its own worker and any idle ones take one at a time."""

import io
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Engine, delete, exists, insert, select, update

from service.store.database import Now
from service.store.jobs import Claim
from service.store.tables import jobs, parts
from solvers.matrix import Arrays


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


class Parts:
    """A part is free while it has no result and no live lease. Doing one twice gives the same result."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def post(self, batch: Batch, count: int) -> None:
        job_id, number, _ = batch.claim
        rows = [
            {"job_id": job_id, "claim": number, "batch": batch.name, "number": each} for each in range(count)
        ]
        with self._engine.begin() as connection:
            # This locks the job's row, so that it cannot end, and drop its parts, in between.
            if connection.execute(update(jobs).where(batch.claim.held).values(claims=number)).rowcount:
                connection.execute(delete(parts).where(parts.c.job_id == job_id))
                connection.execute(insert(parts).values(lease_until=0.0), rows)

    def open_batch(self, job_id: str) -> Batch | None:
        """If the job has a free part."""
        query = select(parts.c.claim, parts.c.batch, jobs.c.spec).join(jobs, jobs.c.claims == parts.c.claim)
        query = query.where(
            parts.c.job_id == job_id, jobs.c.id == job_id, jobs.c.status == "running", _free()
        )
        with self._engine.connect() as connection:
            row = connection.execute(query.limit(1)).first()
        return Batch(Claim(job_id, row.claim, row.spec), row.batch) if row else None

    def take(self, batch: Batch, worker: str | None, seconds: float) -> int | None:
        while True:
            with self._engine.connect() as connection:
                number = connection.scalar(
                    select(parts.c.number).where(batch.rows, _free()).order_by(parts.c.number)
                )
            if number is None:
                return None
            take = update(parts).where(batch.rows, parts.c.number == number, _free())
            with self._engine.begin() as connection:
                if connection.execute(take.values(worker=worker, lease_until=Now() + seconds)).rowcount:
                    return number

    def renew(self, batch: Batch, worker: str, seconds: float) -> bool:
        """False once the batch or its job has ended. With no seconds, this frees the worker's part."""
        own = batch.rows & (parts.c.worker == worker) & parts.c.result.is_(None)
        with self._engine.begin() as connection:
            connection.execute(update(parts).where(own).values(lease_until=Now() + seconds))
            return bool(
                connection.scalar(select(exists().where(batch.rows) & exists().where(batch.claim.held)))
            )

    def finish(self, batch: Batch, number: int, result: Arrays) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **result)
        with self._engine.begin() as connection:
            connection.execute(
                update(parts).where(batch.rows, parts.c.number == number).values(result=buffer.getvalue())
            )

    def results(self, batch: Batch, wanted: list[int]) -> dict[int, Arrays]:
        query = select(parts.c.number, parts.c.result).where(batch.rows, parts.c.result.is_not(None))
        with self._engine.connect() as connection:
            rows = connection.execute(query.where(parts.c.number.in_(wanted)))
            return {number: dict(np.load(io.BytesIO(result), allow_pickle=False)) for number, result in rows}


def _free() -> ColumnElement[bool]:
    return parts.c.result.is_(None) & (parts.c.lease_until <= Now())
