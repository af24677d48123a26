"""Letting time pass for the logs of aliases."""

from sqlalchemy import update

from riskmin.service.store.log.segment import DAY
from riskmin.service.store.tables import datasets, logs, segments


def age(engine, days):
    """Make all that is stored older by whole days. Settle first, so that no row is still in a buffer."""
    with engine.begin() as connection:
        connection.execute(update(logs).values(void_before=logs.c.void_before - days * DAY))
        connection.execute(update(segments).values(day=segments.c.day - days))
        connection.execute(update(datasets).values(log_oldest=datasets.c.log_oldest - days * DAY))
