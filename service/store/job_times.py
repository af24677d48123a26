"""Histograms of how long jobs waited and ran. They only ever rise, whatever becomes of the jobs."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import Literal, NamedTuple

from sqlalchemy import Connection, Engine, select

from riskmin.service.store.database import upsert
from riskmin.service.store.tables import job_times

BOUNDS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3600.0, math.inf)  # stored by position

Name = Literal["wait", "run"]


class Histogram(NamedTuple):
    within: list[int]  # how many took no longer than each bound
    seconds: float  # all together


def record(connection: Connection, name: Name, durations: Iterable[float]) -> None:
    for seconds in sorted(durations):  # rows are locked in one order, so that two writers cannot deadlock
        first = {"name": name, "bucket": bisect_left(BOUNDS, seconds), "jobs": 1, "seconds": max(seconds, 0)}
        more = {"jobs": job_times.c.jobs + 1, "seconds": job_times.c.seconds + first["seconds"]}
        upsert(connection, job_times, ["name", "bucket"], first, more)


def histogram(engine: Engine, name: Name) -> Histogram:
    with engine.connect() as connection:
        rows = connection.execute(select(job_times).where(job_times.c.name == name)).all()
    counts = {row.bucket: row.jobs for row in rows}
    within = accumulate(counts.get(bucket, 0) for bucket in range(len(BOUNDS)))
    return Histogram(list(within), math.fsum(row.seconds for row in rows))
