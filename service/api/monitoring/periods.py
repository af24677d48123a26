"""The route that shows a log period by period."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from riskmin.service.api.aliases import Name
from riskmin.service.api.monitoring.tally import Tally
from riskmin.service.api.parameters import Cursor, Limit, TheBackend
from riskmin.service.api.pools import while_connected
from riskmin.service.backend import Backend
from riskmin.service.errors import Conflict
from riskmin.service.models import chance
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.monitor import Period, Span
from riskmin.service.store.log.segment import DAY, HOUR, Segment
from riskmin.solvers.compute import threads

router = APIRouter(prefix="/aliases", tags=["aliases"])


@router.get("/{name}/monitor", response_model=Page[Period])
async def monitor_alias(
    name: Name,
    request: Request,
    backend: TheBackend,
    period: Annotated[Span, Query(description="In UTC. A week begins on Monday.")] = "day",
    model_id: Annotated[str | None, Query(description="Only the rows that this model answered.")] = None,
    limit: Limit = 31,
    cursor: Cursor = None,
) -> Any:
    """Volume, drift and the figures on labelled rows, for each period that has logged rows, newest first."""
    work = partial(page, backend, name, period, limit, cursor, model_id)
    return await while_connected(request, work, request.app.state.heavy)


def page(
    backend: Backend, name: str, span: Span, limit: int, cursor: int | None, model_id: str | None = None
) -> dict[str, Any]:
    """A cursor is an hour since 1970."""
    backend.aliases.get(name)
    if not (log := backend.logs.find(name)):
        raise Conflict("no_log", f"The alias keeps no log. Set `log` in PUT /aliases/{name}.")
    backend.logs.settle()
    segments = backend.logs.segments(log, until=None if cursor is None else cursor * HOUR, newest_first=True)
    items: list[dict[str, Any]] = []
    wanted = (each for each in segments if model_id in (None, each.model_id))
    for (start, end), own in _by_period(wanted, span):
        if len(items) == limit:
            return {"items": items, "next": int(items[-1]["start"].timestamp()) // HOUR}
        tally = Tally()
        for segment in own:
            threads.check()
            tally.add(segment)
        items.append({"start": datetime.fromtimestamp(start, UTC)} | tally.summary(chance.level(end - start)))
    return {"items": items, "next": None}


def _by_period(
    segments: Iterable[Segment], span: Span
) -> Iterator[tuple[tuple[int, int], Iterable[Segment]]]:
    if span != "hour":
        yield from groupby(segments, lambda segment: bounds(segment.day, span))
        return
    for day, of_day in groupby(segments, lambda segment: segment.day):
        own = list(of_day)
        for start in range((day + 1) * DAY - HOUR, day * DAY - 1, -HOUR):
            if parts := [part for each in own if (part := each.between(start, start + HOUR)).rows]:
                yield (start, start + HOUR), parts
            # A mapped file counts as memory until it is let go.
            own = [each for each in own if each.column("second")[0] < start - day * DAY]


def bounds(day: int, span: Span) -> tuple[int, int]:
    """Of the day, week or month that holds this day, in seconds since 1970."""
    start, days = datetime.fromtimestamp(day * DAY, UTC), 1
    if span == "week":
        start, days = start - timedelta(start.weekday()), 7
    elif span == "month":
        start = start.replace(day=1)
        days = ((start + timedelta(31)).replace(day=1) - start).days
    return int(start.timestamp()), int(start.timestamp()) + days * DAY
