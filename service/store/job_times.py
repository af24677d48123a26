"""Histograms of how long jobs waited and ran. They only ever rise, whatever becomes of the jobs."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Connection, Engine, bindparam, select, update

from riskmin.service.store.database import upsert
from riskmin.service.store.tables import job_times

BOUNDS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3600.0, math.inf)  # stored by position

Name = Literal["wait", "run"]

_ADD = (
    update(job_times)
    .where(job_times.c.name == bindparam("new_name"), job_times.c.bucket == bindparam("new_bucket"))
    .values(
        jobs=job_times.c.jobs + bindparam("new_jobs"), seconds=job_times.c.seconds + bindparam("new_seconds")
    )
)


def record(connection: Connection, name: Name, durations: Iterable[float]) -> None:
    for seconds in sorted(durations):  # rows are locked in one order, so that two writers cannot deadlock
        first = {"name": name, "bucket": bisect_left(BOUNDS, seconds), "jobs": 1, "seconds": max(seconds, 0)}
        given = {f"new_{column}": value for column, value in first.items()}
        if not connection.execute(_ADD, given).rowcount:  # an upsert is compiled anew each time
            more = {"jobs": job_times.c.jobs + 1, "seconds": job_times.c.seconds + first["seconds"]}
            upsert(connection, job_times, ["name", "bucket"], first, more)


def histogram(engine: Engine, name: Name) -> tuple[list[int], float]:
    """How many took no longer than each bound, and the seconds of all together."""
    with engine.connect() as connection:
        rows = connection.execute(select(job_times).where(job_times.c.name == name)).all()
    within = [sum(row.jobs for row in rows if row.bucket <= bucket) for bucket in range(len(BOUNDS))]
    return within, math.fsum(row.seconds for row in rows)
