"""Routes for an alias's log and its outcomes."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from heapq import nlargest
from itertools import chain, compress, groupby
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Depends, Query, Request
from pydantic_core import from_json

from riskmin.service.api import bodies, example
from riskmin.service.api.aliases import Name
from riskmin.service.api.model_cache import TheModels
from riskmin.service.api.parameters import DELETING, Limit, TheBackend
from riskmin.service.api.pools import HEAVY
from riskmin.service.backend import Backend
from riskmin.service.data.datasets.listing import PAGE_BYTES
from riskmin.service.data.messages import show
from riskmin.service.errors import Conflict, InvalidInput, TooLarge
from riskmin.service.models import ids, outcomes
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.log import MOST_OUTCOMES, LoggedRow, Matches, OutcomesRequest
from riskmin.service.store.log.logs import Log
from riskmin.service.store.log.segment import Segment

router = APIRouter(prefix="/aliases")

Ids = Annotated[list[str] | None, Query(alias="id", description="Only rows with these ids.")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]

_CURSOR = re.compile(r"([0-9]{1,11}\.[0-9]{1,20})_([0-9]{1,6})")  # a time, and how many rows of it were shown


@router.post(
    "/{name}/outcomes",
    response_model=Matches,
    tags=["aliases"],
    dependencies=[Depends(bodies.json_bytes), HEAVY],  # its turn begins once the body has arrived
    openapi_extra=bodies.documented(OutcomesRequest, example={"outcomes": [{"id": "17", "label": "benign"}]}),
)
def add_outcomes(
    name: Name, content: Annotated[bytes, Depends(bodies.json_bytes)], models: TheModels, backend: TheBackend
) -> Any:
    """Label every row that was logged so far with each id. A later label replaces the earlier."""
    body = bodies.parse(OutcomesRequest, content)
    if not (log := _log(backend, name)):
        raise Conflict(
            "no_log", f"The alias {name!r} keeps no log. Give it a `log` with PUT /aliases/{name}."
        )
    trained = models.get(name).trained
    dataset = None if body.dataset_id is None else example.load_dataset(backend, body.dataset_id)
    if (dataset.rows if dataset else len(body.outcomes or ())) > MOST_OUTCOMES:
        raise TooLarge(
            "too_many_outcomes", f"The limit is {MOST_OUTCOMES} outcomes a request. Send them in parts."
        )
    if dataset:
        keys: list[str | None] = [body.key] if body.key else ["log_id", log.key, "id"]
        targets: list[str | None] = [body.target] if body.target else [trained.target.column, "label"]
        given = outcomes.in_dataset(dataset, trained, keys, targets)
    else:
        given = [(ids.as_id(each["id"]), each["label"]) for each in body.outcomes or ()]
    labels = outcomes.as_classes(given, trained)
    backend.logs.settle()
    found = backend.logs.label(log, labels)
    matched = sum(id in found for id, _ in given)
    return {"matched": matched, "unmatched": len(given) - matched}


@router.get("/{name}/log", response_model=Page[LoggedRow], tags=["aliases"], dependencies=[HEAVY])
def list_logged_rows(
    name: Name, backend: TheBackend, limit: Limit = 100, cursor: Cursor = None, wanted: Ids = None
) -> Any:
    """Newest first. A page of large rows has fewer than `limit`."""
    if cursor and not _CURSOR.fullmatch(cursor):
        raise InvalidInput("invalid_request", "cursor: give the `next` of the page before, or leave it out.")
    latest, shown = map(float, cursor.split("_")) if cursor else (np.inf, 0)
    if not (log := _log(backend, name)):
        return {"items": [], "next": None}
    backend.logs.settle()
    skipped, items, size = int(shown), list[dict[str, Any]](), 0
    for time, _, row, segment in _newest(backend, log, latest, wanted, skipped + limit + 1):
        if skipped and time == latest:
            skipped -= 1
            continue
        if len(items) == limit or size > PAGE_BYTES:
            return {"items": items, "next": f"{latest!r}_{int(shown)}"}
        latest, shown = time, shown + 1 if time == latest else 1
        skipped, instance = 0, segment.table["instance"][row].as_py()
        size += len(instance)
        items.append(_shown(segment, row, time) | {"instance": from_json(instance)})
    return {"items": items, "next": None}


@router.delete("/{name}/log", status_code=204, tags=[DELETING], dependencies=[HEAVY])
def erase_log(name: Name, request: Request, backend: TheBackend, wanted: Ids = None) -> None:
    """All its rows, or those with these ids, from the store's files too. The alias goes on logging."""
    # Else a slip such as ?ids=17 would erase everything.
    if unknown := [each for each in request.query_params if each != "id"]:
        raise InvalidInput(
            "invalid_request", f"{show(unknown[0])} is not a parameter here. Give `id`, or none."
        )
    if log := _log(backend, name):
        backend.logs.erase(log, None if wanted is None else _as_ids(wanted))


def _log(backend: Backend, name: str) -> Log | None:
    backend.aliases.get(name)
    return backend.logs.find(name)


def _as_ids(given: list[str]) -> list[str]:
    if len(usable := list(filter(None, map(ids.as_id, given)))) < len(given):
        raise InvalidInput("invalid_request", f"id: an id has 1 to {ids.LONGEST} characters.")
    return usable


def _newest(
    backend: Backend, log: Log, latest: float, wanted: list[str] | None, count: int
) -> Iterator[tuple[float, str, int, Segment]]:
    """The last `count` rows of each day up to the time `latest`. A day's segments may overlap."""
    among = wanted and pa.array(_as_ids(wanted))

    def last_rows(segment: Segment) -> Iterator[tuple[float, str, int, Segment]]:
        times = segment.times
        chosen = times <= latest
        if among:
            chosen &= pc.is_in(segment.table["id"], among).to_numpy()
        return (
            (float(times[row]), segment.key, row, segment) for row in np.flatnonzero(chosen)[-count:].tolist()
        )

    segments = backend.logs.segments(log, until=latest + 1 if latest < np.inf else None, newest_first=True)
    for _, day in groupby(segments, lambda segment: segment.day):
        yield from nlargest(count, chain.from_iterable(map(last_rows, day)), lambda each: each[:3])


def _shown(segment: Segment, row: int, time: float) -> dict[str, Any]:
    classes, code = segment.about["classes"], segment.table["answer"][row].as_py()
    # A withheld answer is -1.
    answer = list(compress(classes, code)) if isinstance(code, list) else [*classes, None][code]
    return {
        "id": segment.table["id"][row].as_py(),
        "time": datetime.fromtimestamp(time, UTC),
        "model_id": segment.model_id,
        "answer": answer,
        "label": segment.labels.values[segment.labels.codes[row]],
    }
