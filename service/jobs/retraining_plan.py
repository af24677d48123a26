"""What a retraining learns from, what it holds back, and its spec. This is settled when it is asked for."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from riskmin.service.backend import Backend
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import times_of, units_of
from riskmin.service.data.messages import show_all
from riskmin.service.errors import Conflict, InvalidInput, NotFound, about
from riskmin.service.jobs.gathering import Gathered, gathered, roots_of
from riskmin.service.models.comparison import seen_by
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.spec import Spec, as_stored
from riskmin.service.store.aliases import Position
from riskmin.service.training.job import plan_job
from riskmin.solvers.core.results import Notice

LEAST_NEW_ROWS = 40
_ENOUGH_HELD = 250  # with fewer, a comparison is seldom decided


def submit(
    backend: Backend, position: Position, live: TrainedModel, request: dict[str, Any], key: str | None = None
) -> str:
    """Store the two tables, and queue the job. `request` is a RetrainRequest with its `alias`."""
    model, alias = backend.models.get(position.model_id), position.alias
    for id in request["dataset_ids"]:
        with about("dataset_ids", InvalidInput):
            origin = backend.datasets.get(id).get("origin") or {}
        if origin.get("retraining") and origin["alias"] == alias:
            raise InvalidInput(
                "rows_doubled",
                f"dataset_ids: an earlier retraining made one of these datasets (`{id}`), of rows that this "
                "one takes anyway. Leave it out, or give its sources (`origin`).",
            )
    roots = [id for id in roots_of(model) if _exists(backend, id)]
    more = [id for id in dict.fromkeys(request["dataset_ids"]) if id not in roots]
    asked, warnings = _asked_spec(backend, model), []
    if gone := [id for id in roots_of(model) if id not in roots]:
        message = f"It did not learn from {show_all(gone)}, as the live model did: this server lacks them."
        warnings = [Notice("data_gone", f"{message} Upload those rows, and add them (`dataset_ids`).")]

    with ExitStack() as unwanted:
        with ExitStack() as stack:
            try:
                rows = stack.enter_context(gathered(backend, alias, live, model["spec"], roots + more))
            except InvalidInput as error:
                raise _too_few(0) if error.code == "no_rows" else error from None
            trained, held = _divided(rows, len(roots), live, model)
            ids = []
            for own, purpose in ((trained, "for retraining"), (held, "held back")):
                ids.append(backend.datasets.commit(rows.draft(own, f"{alias}, {purpose}")))
                unwanted.callback(_discard, backend, ids[-1])
            logged = trained - (rows.dataset.rows - len(rows.times))
            until = float(rows.times[logged[logged >= 0]].max(initial=0.0))
        spec = _pinned(asked | {"dataset_id": ids[0]}, model, live, backend.datasets.load(ids[0]))
        given = (spec["validation"] or {}).get("dataset_id")
        if given and (given in roots + more or not _exists(backend, given)):  # it can judge no longer
            spec["validation"] = spec["validation"] | {"dataset_id": None}
        checked = Spec.model_validate(spec)
        with about("The live model's spec"):
            plan_job(checked, backend.datasets.load, backend.limits, bool(backend.cluster))
        retraining = {
            "request": request,
            "position": list(position),
            "held_dataset_id": ids[1],
            "about": {
                "asked_spec": asked,
                "log_until": until,
                "warnings": [each.shown() for each in warnings + rows.warnings],
            },
        }
        id = backend.jobs.submit(checked.model_dump(), key, "retrain", retraining)
        if backend.jobs.get(id)["dataset_id"] == ids[0]:  # else a request with the same key was quicker
            unwanted.pop_all()
    return id


def _asked_spec(backend: Backend, model: dict[str, Any]) -> dict[str, Any]:
    """A model of an earlier release leaves that to its job. A bundle has only what was used."""
    spec = model.get("asked_spec")
    if not spec and not model.get("imported_from"):
        with suppress(NotFound):
            spec = backend.jobs.get(model["job_id"])["spec"]
    return Spec.model_validate(as_stored(spec or model["spec"])).model_dump()


def _pinned(
    asked: dict[str, Any], model: dict[str, Any], live: TrainedModel, dataset: Dataset
) -> dict[str, Any]:
    """With those choices of the live model that its callers rely on, or that say what a row is."""
    used = Spec.model_validate(as_stored(model["spec"]))
    spec: dict[str, Any] = asked | {"weight_counts": live.count_column is not None}
    has_two = len(live.classes) == 2 and not live.model.tags and live.target.known_in(dataset, None)[1].all()
    if has_two and spec["positive"] is None:
        spec["positive"] = live.target.description()["positive"]
    if not isinstance(dataset, TableDataset):
        return spec
    group, time = (used.validation.group, used.validation.time) if used.validation else (None, None)
    if group or time:
        spec["validation"] = (spec["validation"] or {}) | {"group": group, "time": time}
    ignored = [name for name in spec["ignore"] or () if dataset.find(name)]
    return spec | {"ignore": ignored or None, "use": used.use}


def _divided(
    rows: Gathered, roots: int, live: TrainedModel, model: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those to hold back."""
    dataset, places = rows.dataset, np.arange(rows.dataset.rows)
    is_logged = places >= dataset.rows - len(rows.times)
    is_new = places >= sum(rows.sizes[:roots])
    is_earlier = is_logged.copy()
    is_earlier[is_logged] = rows.times <= model.get("log_until", 0.0)
    is_new &= ~seen_by(live, dataset, [is_new & ~is_logged, is_earlier, is_logged & ~is_earlier])
    if is_new[is_earlier].all():  # where rows are often equal by chance, only their time tells
        is_new &= ~is_earlier
    if (is_new & is_logged).sum() >= LEAST_NEW_ROWS:
        is_new &= is_logged
    if (count := int(is_new.sum())) < LEAST_NEW_ROWS:
        raise _too_few(count)

    # A file's own order may be that of its labels.
    units, times = places, np.random.default_rng(model["spec"]["seed"]).random(dataset.rows)
    if isinstance(dataset, TableDataset):
        if live.group and (column := dataset.find(live.group)):
            units = units_of(dataset, column)
        if live.time and (column := dataset.find(live.time)):
            times = times_of(dataset, column)
    times[is_logged] = rows.times
    in_order = np.lexsort((times, is_logged))
    latest = units[in_order[is_new[in_order]]][::-1]
    _, firsts, sizes = np.unique(latest, return_index=True, return_counts=True)
    by_end, wanted = np.argsort(firsts), max(count // 4, min(count // 2, _ENOUGH_HELD))
    taken = by_end[: np.searchsorted(sizes[by_end].cumsum(), wanted) + 1]
    is_held = np.isin(units, latest[firsts[taken]])
    if not (is_new & ~is_held).any():
        raise Conflict(
            "too_few_new_rows",
            "The new rows are of too few groups to learn from some, and compare on others. Wait for more "
            "outcomes, or add labelled rows (`dataset_ids`).",
        )
    in_order[~is_logged] = places[~is_logged]
    return in_order[~is_held[in_order]], in_order[(is_held & is_new)[in_order]]


def _too_few(count: int) -> Conflict:
    return Conflict(
        "too_few_new_rows",
        f"Retraining needs {LEAST_NEW_ROWS} labelled rows that the live model has not seen, nor their "
        f"groups, and there are {count}. Keep a log (`log`) and send its outcomes, or add labelled "
        "rows (`dataset_ids`).",
    )


def _exists(backend: Backend, dataset_id: str) -> bool:
    with suppress(NotFound):
        return bool(backend.datasets.get(dataset_id))
    return False


def _discard(backend: Backend, dataset_id: str) -> None:
    with suppress(NotFound, Conflict):
        backend.datasets.delete(dataset_id)
