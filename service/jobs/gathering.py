"""Datasets that are made of stored ones and of an alias's log."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.backend import Backend
from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.datasets.building.joining import Joiner, Part
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features import fingerprints
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.logged_matrix import save_logged_matrix
from riskmin.service.models.logged_rows import TITLE, Batch, Filler, LoggedTable, as_classes, moments
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.datasets import Origin
from riskmin.service.store.ledger import Draft
from riskmin.service.store.log.logs import Log
from riskmin.service.store.log.segment import DAY, Segment
from riskmin.service.targets import with_outcome
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

_BATCH_BYTES, _BATCH_ROWS = 2**21, 2**14  # as Python's values, they take many times more


def joined(backend: Backend, ids: list[str], types: Mapping[str, str] | None, name: str) -> Draft:
    parts = [Part(id, backend.datasets.load(id)) for id in ids]
    return _draft(backend, lambda joiner: joiner.join(parts, types), name, Origin(sources=ids))


def of_log(backend: Backend, origin: Origin, trained: TrainedModel, name: str) -> Draft:
    """The user's own copy, which stays when the log forgets its rows."""
    if not (log := backend.logs.find(str(origin.alias))):
        raise Conflict("no_log", f"alias: {origin.alias!r} keeps no log. Set `log` in PUT /aliases/{{name}}.")
    backend.logs.settle()
    since, until = (each.timestamp() if each else None for each in (origin.since, origin.until))
    segments = partial(backend.logs.segments, log, since, time.time() if until is None else until)
    if next(segments(), None) is None:
        raise InvalidInput("no_rows", f"alias: the log of {log.alias!r} has no rows in that time.")

    def batches() -> Iterator[Batch]:
        for segment in segments():
            yield from _batches(trained, segment, np.arange(segment.rows))

    is_table = bool(trained.preprocessor.inputs)
    save = LoggedTable(trained, log.key).save if is_table else partial(save_logged_matrix, trained)
    return _draft(backend, partial(save, batches), name, origin)


def roots_of(model: dict[str, Any]) -> list[str]:
    """A model's datasets, without the rows that retraining took from a log."""
    origin = model.get("dataset_origin") or {}
    return origin["sources"] if origin.get("retraining") else [model["dataset_id"]]


@dataclass(frozen=True)
class Gathered:
    dataset: Dataset
    sizes: list[int]  # the rows of each dataset, and last those of the log
    times: np.ndarray  # of the log's rows, in seconds since 1970
    warnings: list[Notice]  # of the log's cells that are missing, though callers may have sent them
    _backend: Backend
    _log: Log | None
    _origin: Origin

    def draft(self, rows: np.ndarray, name: str) -> Draft:
        """Of these rows. If any is the log's, the dataset goes when the log forgets one."""
        part = Part(name, self.dataset, rows)
        draft = _draft(self._backend, lambda joiner: joiner.join([part]), name, self._origin)
        logged = rows[rows >= sum(self.sizes[:-1])] - sum(self.sizes[:-1])
        if not (self._log and len(logged)):
            return draft
        return draft._replace(row=draft.row.values(**self._log.owns(float(self.times[logged].min()))))


@contextmanager
def gathered(
    backend: Backend, alias: str, trained: TrainedModel, spec: dict[str, Any], dataset_ids: list[str]
) -> Iterator[Gathered]:
    """The labelled rows of these datasets and then of the log, with the columns that `spec` needs."""
    log, source = backend.logs.find(alias), trained.preprocessor.source
    backend.logs.settle()
    latest, times, warnings = _Latest(backend, log, trained), np.zeros(0), []
    parts = [_part(id, source.named(backend.datasets.load(id)), trained, latest) for id in dataset_ids]
    with backend.blobs.scratch() as scratch:
        if len(latest.times):
            joiner = Joiner(scratch / "log", backend.limits)
            if source.inputs:
                table = LoggedTable(trained, log and log.key)
                table.save_for_training(latest.batches, joiner, _fillers(spec, parts, latest.times.min()))
                warnings = table.warnings
            else:
                save_logged_matrix(trained, latest.batches, joiner)
            logged = stored.load(joiner.folder)
            rows = (
                np.flatnonzero(trained.target.labelled(logged)) if isinstance(logged, TableDataset) else None
            )
            parts.append(Part(TITLE, logged, rows))
            times = np.concatenate(latest.given)[slice(None) if rows is None else rows]
        if not (filled := [part for part in parts if part.size]):
            raise InvalidInput(
                "no_rows", "No row has a label. Send outcomes, or add labelled rows (`dataset_ids`)."
            )
        _join_for(trained, spec, filled, Joiner(scratch / "all", backend.limits))
        sizes = [*(part.size for part in parts[: len(dataset_ids)]), len(times)]
        origin = Origin(sources=dataset_ids, alias=alias, retraining=True)
        yield Gathered(stored.load(scratch / "all"), sizes, times, warnings, backend, log, origin)


class _Latest:
    """The latest labelled row of each id. Memory holds a few numbers for each, and no id."""

    def __init__(self, backend: Backend, log: Log | None, trained: TrainedModel) -> None:
        self._segments = partial(backend.logs.segments, log, None, time.time()) if log else tuple
        self._trained, self.given = trained, list[np.ndarray]()  # the times of the last batches
        hashes, times = [np.zeros(0, np.uint64)], [np.zeros(0)]
        for segment in self._segments():
            rows = np.flatnonzero(segment.labels.codes)
            hashes.append(_hashes(segment.table["id"].take(rows)))
            times.append(segment.times[rows])
        newest_first = np.argsort(all_times := np.concatenate(times))[::-1]
        self.hashes, firsts = np.unique(np.concatenate(hashes)[newest_first], return_index=True)
        self.times = all_times[newest_first[firsts]]

    def batches(self) -> Iterator[Batch]:
        """Rows are found by id and time, since their segments may have been merged meanwhile."""
        is_due, self.given = np.ones(len(self.hashes), bool), []
        for segment in self._segments():
            rows = np.flatnonzero(segment.labels.codes)[::-1]
            own = _hashes(segment.table["id"].take(rows))
            places = self.hashes.searchsorted(own).clip(max=len(self.hashes) - 1)
            fits = (self.hashes[places] == own) & (self.times[places] == segment.times[rows]) & is_due[places]
            places, firsts = np.unique(places[fits], return_index=True)
            is_due[places], rows = False, np.sort(rows[fits][firsts])
            self.given.append(segment.times[rows])
            yield from _batches(self._trained, segment, rows)


def _hashes(ids: pa.Array) -> np.ndarray:
    return fingerprints.of_strings(ids.to_pylist())


def _batches(trained: TrainedModel, segment: Segment, rows: np.ndarray) -> Iterator[Batch]:
    table, labels, times = segment.table, as_classes(trained, segment.labels.values), segment.times
    at_once = min(_BATCH_ROWS, 1 + _BATCH_BYTES * segment.rows // table["instance"].nbytes)
    for some in (rows[each] for each in threads.chunks(len(rows), at_once)):
        ids, instances = (table[name].take(some).to_pylist() for name in ("id", "instance"))
        own = [labels[code] for code in segment.labels.codes[some].tolist()]
        yield Batch(ids, times[some], instances, own, segment.about.get("inputs") or [])


def _part(id: str, dataset: Dataset, trained: TrainedModel, latest: _Latest) -> Part:
    """A copy of a log gives way to the log, whose labels may have been corrected since."""
    if isinstance(dataset, TableDataset) != bool(trained.preprocessor.inputs):
        raise InvalidInput("wrong_kind", f"{show(id)} is a {dataset.kind}, unlike the live model's data.")
    if not isinstance(dataset, TableDataset):
        if dataset.log_ids is None:
            return Part(id, dataset)
        return Part(id, dataset, np.flatnonzero(dataset.labelled & ~np.isin(dataset.log_ids, latest.hashes)))
    needed = [*(name for name, _ in trained.preprocessor.inputs), trained.target.column]
    if absent := [name for name in needed if name and not dataset.find(name)]:
        raise InvalidInput("unknown_column", f"{show(id)} lacks the live model's {show_all(absent)}.")
    if not (own := dataset.log_columns):
        return Part(id, dataset)
    is_logged = ~np.isnan(dataset.days(own.time, None, None))
    is_replaced = is_logged & np.isin(_hashes(dataset.written(own.id)), latest.hashes)
    return Part(id, dataset, np.flatnonzero(with_outcome(dataset, trained.target.column) & ~is_replaced))


def _fillers(spec: dict[str, Any], parts: Sequence[Part], start: float) -> dict[str, Filler]:
    """A row without a group is a group of its own as it stands."""
    weight, when = spec.get("weight"), (spec.get("validation") or {}).get("time") or ""
    tables = [table for _, table, _ in parts if isinstance(table, TableDataset) and table.find(when)]
    numbers = [table.numbers(when) for table in tables if table.column(when, "time").type == "number"]
    last = np.fmax.reduce([0.0, *map(np.fmax.reduce, numbers)])

    def weights(cells: pa.Array, batch: Batch) -> pa.Array:
        if not pa.types.is_floating(cells.type):
            return cells.fill_null("1")
        sent = cells.to_numpy(zero_copy_only=False)
        is_sound = (sent >= 0) & ((sent % 1 == 0) | (spec.get("weight_counts") is not True))
        return pa.array(np.where(is_sound, sent, 1.0))

    def times(cells: pa.Array, batch: Batch) -> pa.Array:
        """The unit of a number is not known, so these only come after the others, and in order."""
        is_number = pa.types.is_floating(cells.type)
        return pc.coalesce(
            cells, last + 1 + (batch.times - start) / DAY if is_number else moments(batch.times)
        )

    return {name: filler for name, filler in ((weight, weights), (when, times)) if name}


def _join_for(trained: TrainedModel, spec: dict[str, Any], parts: list[Part], joiner: Joiner) -> None:
    like, last = trained.as_like(), parts[-1]
    if not isinstance(like, TableDataset) or not like.cells.num_columns:  # an old model knows too little
        return joiner.join(parts)
    inputs, target = {name for name, _ in trained.preprocessor.inputs}, str(like.target)
    others = [name for name in like.cells.column_names if name not in (*inputs, target)]
    roles = (target, spec.get("weight"), (spec.get("validation") or {}).get("time"))
    fixed = {*inputs, *(column.name for name in roles if name and (column := like.find(name)))}
    types = {each.name: like.type_of(each) for each in like.columns if each.name in fixed}
    if last.name == TITLE and isinstance(last.dataset, TableDataset):  # a new class may be no number
        types[target] = last.dataset.type_of(last.dataset.column(target, "target"))
    weight = like.find(spec.get("weight") or "")
    return joiner.join(parts, types, replace(like, set_aside=others), {weight.name: 1.0} if weight else {})


def _draft(backend: Backend, save: Callable[[Joiner], None], name: str, origin: Origin) -> Draft:
    with backend.blobs.scratch() as scratch:
        save(Joiner(scratch / "dataset", backend.limits))
        return backend.datasets.draft(scratch / "dataset", name, origin.model_dump(mode="json"))
