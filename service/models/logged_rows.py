"""What callers sent to an alias, as a dataset that its live model reads as it read their instances."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.levels import BOOLEANS, Levels, name_key, respellings
from riskmin.service.data.datasets.building.joining import Joiner
from riskmin.service.data.datasets.table_dataset import Column, ColumnType, LogColumns, TableDataset
from riskmin.service.data.features.instance_cells import as_cells, as_text, count_lost
from riskmin.service.data.features.instances import Fields
from riskmin.service.data.features.source import Input
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.messages import show_all
from riskmin.service.errors import InvalidInput
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.core.results import Notice

TITLE = "the log"
_MOST_EXTRA_FIELDS = 200  # callers choose their names, so there may be no end to them

Record = dict[str, Any]


class Batch(NamedTuple):
    ids: list[str]
    times: np.ndarray  # in seconds since 1970
    instances: list[bytes]  # as JSON
    labels: list[Any]
    inputs: list[str]  # of the model that answered, and so of an instance that is an array


Batches = Callable[[], Iterable[Batch]]  # they are read twice
Filler = Callable[[pa.Array, Batch], pa.Array]  # gives a column's cells, with its gaps filled in


def as_classes(trained: TrainedModel, labels: list[Any]) -> list[Any]:
    """In the model's spelling. An outcome may have come while another model was live."""
    known = Levels(trained.classes)

    def respelled(label: Any) -> Any:
        if label is None or isinstance(label, list):
            return label
        return label if (code := known.meant(label)) is None else trained.classes[code]

    return list(map(respelled, labels))


def moments(times: np.ndarray) -> pa.Array:
    text = np.datetime_as_string(np.round(times * 1e6).astype("M8[us]"), timezone="UTC")
    return pa.array(text, pa.large_string())


class LoggedTable:
    def __init__(self, trained: TrainedModel, key: str | None) -> None:
        source = trained.preprocessor.source
        assert isinstance(source, TableFeatures)
        self._trained, self._conventions = trained, source.conventions
        self._like = like = source.as_like(trained.target.column)
        self._inputs = {each.name: each for each in source.inputs}
        self._target = like.target or str(trained.target.column)
        self._known: dict[str, ColumnType] = {  # only an input has recorded the length of its vectors
            name: "category" if kind == "vector" and name not in self._inputs else kind
            for name, kind, _ in like.columns
            if name != self._target
        }
        self._fields = Fields(list(self._inputs), self._known)
        self._names = lru_cache(64)(self._names_for)
        self._key = key and self._names((key,))[0]
        self._absent, self._lost = set[str](), Counter[str]()

    @property
    def warnings(self) -> list[Notice]:
        """Of the rows that it has saved."""
        absent, lost = show_all(sorted(self._absent)), show_all(sorted(+self._lost))
        lacking = f"Rows that another model answered lack {absent}."
        unread = f"The live model cannot read {self._lost.total()} logged values in {lost}."
        causes = [("absent_column", lacking, self._absent), ("unreadable_values", unread, +self._lost)]
        return [Notice(code, f"{cause} Those cells are missing.") for code, cause, names in causes if names]

    def save(self, batches: Batches, joiner: Joiner) -> None:
        """With the id and the time, and all that callers sent. Only the inputs are to be features."""
        labels, seen = self._survey(batches, with_fields=True)
        key = None if self._key in (*self._inputs, self._target) else self._key
        extras = [name for name in seen if name not in (*self._known, self._target, key)]
        types = {name: kind for name, kind in self._known.items() if name in self._inputs or name in seen}
        types.pop(key or "", None)
        types |= {name: _type_of(seen[name]) for name in extras[:_MOST_EXTRA_FIELDS]}
        taken = {*self._inputs, self._target, key}
        own = LogColumns(key or _free("id", taken), _free("logged_at", {*taken, *types}), self._target)
        fields = {_free(name, {*types, *own}) if name == own.id else name: name for name in types}
        warnings = [Notice("fields_left_out", f"Only {_MOST_EXTRA_FIELDS} of the extra fields were kept.")]
        kinds: dict[str, ColumnType] = {own.id: "category", own.time: "date"}
        whole = replace(
            self._whole(kinds | {name: types[field] for name, field in fields.items()}, labels),
            set_aside=[own.id, own.time, *(name for name in fields if name not in self._inputs)],
            log_columns=own,
            warnings=warnings * (len(extras) > _MOST_EXTRA_FIELDS),
        )
        # An input that is true or false may have had a third value, and is then a category.
        lent = [each for each in whole.columns if each.type != "boolean" or each.name == self._target]

        def columns(batch: Batch, records: list[Record]) -> list[pa.Array]:
            cells = [self._cells(name, types[name], records) for name in fields.values()]
            return [as_text(batch.ids), moments(batch.times), *cells]

        self._save(batches, joiner, replace(whole, columns=lent), columns)

    def save_for_training(self, batches: Batches, joiner: Joiner, fillers: Mapping[str, Filler]) -> None:
        """With the columns of the model's own table."""
        types = self._known
        by_key = {name_key(name): filler for name, filler in fillers.items()}

        def cells(name: str, batch: Batch, records: list[Record]) -> pa.Array:
            own = self._cells(name, types[name], records)
            if types[name] == "boolean":  # the next model must take the same type
                sent = pc.ascii_lower(own)
                own = pc.if_else(pc.is_in(sent, pa.array(BOOLEANS, own.type)), sent, None)
                self._lost[name] += own.null_count - sent.null_count
            return filler(own, batch) if (filler := by_key.get(name_key(name))) else own

        whole = self._whole(types, self._survey(batches, with_fields=False)[0])
        self._save(batches, joiner, whole, lambda *rows: [cells(name, *rows) for name in types])

    def _survey(self, batches: Batches, with_fields: bool) -> tuple[set[type], dict[str, set[type]]]:
        """The types of the labels, and by name those of the fields that are no inputs."""
        labels, seen = set[type](), defaultdict[str, set[type]](set)
        for batch in batches():
            labels |= set(map(type, batch.labels))
            for record in self._records(batch) if with_fields else ():
                for name, value in record.items() if not record.keys() <= self._inputs.keys() else ():
                    has_room = name in seen or len(seen) <= len(self._known) + _MOST_EXTRA_FIELDS + 2
                    if name and value is not None and name not in self._inputs and has_room:
                        seen[name].add(type(value))
        return labels - {type(None)}, seen

    def _whole(self, types: dict[str, ColumnType], labels: set[type]) -> TableDataset:
        """Without rows. The target comes last, and its `cells` are floats if every label is a number."""
        like, target, conventions = self._like, self._target, self._conventions
        kind = _type_of(labels | set(map(type, self._trained.classes)))
        stated = {name: each for name, each in conventions.stated.items() if each != "boolean"}
        stated = {name: each for name, each in stated.items() if name in self._inputs}
        are_codes = kind == "number" and conventions.types.get(target) == "category"
        if kind != "boolean" and not self._trained.model.tags:
            stated[target] = "category" if are_codes else kind
        columns = [Column(name, each, 0) for name, each in types.items()]
        cells = {name: pa.nulls(0) for name in types}
        notations = {name: each for name, each in like.notations.items() if types.get(name) == "number"}
        return replace(
            like,
            columns=[*columns, Column(target, "category" if are_codes else kind, 0)],
            cells=pa.table(cells | {target: pa.nulls(0, pa.float64() if kind == "number" else pa.null())}),
            read_as=like.read_as | {"format": "jsonl"},
            stated=stated,
            chosen={name: each for name, each in types.items() if name in self._known},
            notations={name: each.beside(like.read_as["decimal"]) for name, each in notations.items()},
            tag_columns=[*like.tag_columns, *[target] * bool(self._trained.model.tags)],
        )

    def _save(
        self,
        batches: Batches,
        joiner: Joiner,
        whole: TableDataset,
        columns: Callable[[Batch, list[Record]], list[pa.Array]],
    ) -> None:
        are_numbers = pa.types.is_floating(whole.cells[self._target].type)

        def pieces() -> Iterator[tuple[str, list[pa.Array], np.ndarray]]:
            done = 0
            for batch in batches():
                labels, records = as_text(batch.labels), self._records(batch)
                self._absent.update(*(self._inputs.keys() - record.keys() for record in records))
                if are_numbers:  # one of another type may have come since the survey
                    numbers = [each if type(each) in (int, float) else math.nan for each in batch.labels]
                    labels = pa.array(np.array(numbers, float), from_pandas=True)
                lines = np.arange(done + 1, (done := done + len(labels)) + 1)
                yield TITLE, [*columns(batch, records), labels], lines
            whole.warnings.extend(self.warnings)

        joiner.save_table(pieces(), whole)

    def _cells(self, name: str, kind: ColumnType, records: list[Record]) -> pa.Array:
        column = self._inputs.get(name) or Input(name, kind, date_order=self._like.date_orders.get(name))
        values = [record.get(name) for record in records]
        cells = as_cells(column, values, self._conventions)
        self._lost[name] += count_lost(values, cells, self._conventions)
        return cells

    def _records(self, batch: Batch) -> list[Record]:
        pairs = zip(batch.ids, batch.instances, strict=True)
        return [self._record(id, orjson.loads(instance), batch.inputs) for id, instance in pairs]

    def _record(self, id: str, instance: Any, inputs: list[str]) -> Record:
        """By the names of the model's columns, where callers' spellings fit them."""
        if isinstance(instance, list):
            instance = dict(zip(inputs, instance, strict=False))
        flat = dict(_flat(instance, "")) if dict in map(type, instance.values()) else instance
        record = dict(zip(self._names(tuple(flat)), flat.values(), strict=True))
        if not flat.keys() >= self._inputs.keys():
            with suppress(InvalidInput):
                record.update(zip(self._inputs, self._fields.values(instance, 0), strict=True))
        if self._key and self._key not in self._inputs:
            record.setdefault(self._key, id)
        return record

    def _names_for(self, given: tuple[str, ...]) -> list[str]:
        known = {name_key(name): name for name in (*self._known, self._target)}
        new = respellings(given, known.values())
        return [known.get(name_key(name)) or new.get(name) or name_key(name) for name in given]


def _flat(fields: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _type_of(kinds: set[type]) -> ColumnType:
    return "number" if kinds <= {int, float} else "boolean" if kinds == {bool} else "category"


def _free(name: str, taken: Iterable[str | None]) -> str:
    keys = {each and name_key(each) for each in taken}
    return next(
        each for each in (name, *(f"{name}_{n}" for n in range(2, len(keys) + 3))) if each not in keys
    )
