"""One file of a log: rows that one model answered within one UTC day, in order of time."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import pyarrow as pa
from sqlalchemy import Row

from riskmin.service.data import storage
from riskmin.service.store.log.labels import Labels

HOUR, DAY = 3600, 86400
_FILE = "rows.arrow"


class Wanted:
    """Ids to be found. A sieve of their checksums lets few other rows through to be compared as text."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = set(ids)
        self.checksums = np.sort(checksums(self.ids))
        self.sieve = np.zeros(2 ** min(max(len(self.ids).bit_length() + 6, 14), 24), bool)
        self.sieve[self.checksums & (len(self.sieve) - 1)] = True


def checksums(ids: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, map(str.encode, ids)), np.uint32)


@dataclass(frozen=True, eq=False)
class Segment:
    """The file is mapped for as long as this, or any of its columns, is held."""

    key: str
    model_id: str
    day: int  # since 1970
    table: pa.Table  # what was appended, with `second` of the day in place of `time`
    labels: Labels

    @classmethod
    def load(cls, row: Row[Any], folder: Path) -> Self:
        table = storage.map_table(folder / _FILE)
        return cls(row.blob_key, row.model_id, row.day, table, Labels.of(row))

    @property
    def rows(self) -> int:
        return self.table.num_rows

    @cached_property
    def about(self) -> dict[str, Any]:
        """What a reader needs to know of the model, which may have been deleted."""
        return orjson.loads(self.table.schema.metadata[b"about"])

    @property
    def times(self) -> np.ndarray:
        return self.day * DAY + self.column("second")

    def has(self, column: str) -> bool:
        return column in self.table.schema.names

    def column(self, name: str) -> np.ndarray:
        """Lists of one length give a matrix."""
        column = self.table[name].chunk(0)
        if pa.types.is_fixed_size_list(column.type):
            return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), column.type.list_size)
        return column.to_numpy(zero_copy_only=False)

    def between(self, since: float, until: float) -> Self:
        first, end = np.searchsorted(self.column("second"), [since - self.day * DAY, until - self.day * DAY])
        table = self.table.slice(first, max(end - first, 0))
        return replace(self, table=table, labels=self.labels[first:end])

    def find(self, wanted: Wanted) -> tuple[np.ndarray, list[str]]:
        """The rows that have one of those ids, and the id of each."""
        own = self.column("checksum")
        rows = np.flatnonzero(wanted.sieve.take(own & (len(wanted.sieve) - 1)))
        nearest = wanted.checksums.take(np.searchsorted(wanted.checksums, own[rows]), mode="clip")
        rows = rows[nearest == own[rows]]
        ids = self.table["id"].take(rows).to_pylist() if len(rows) else []
        return rows[[id in wanted.ids for id in ids]], [id for id in ids if id in wanted.ids]


def write(folder: Path, table: pa.Table) -> None:
    storage.write_table(folder / _FILE, table.combine_chunks())
