"""Parquet. A struct's fields become columns such as `user.age`."""

import base64
import binascii
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.datasets.building.table import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.typed import TICKS, as_cells, joined, stated_type
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge

_BATCH_ROWS, _LIST_BATCH_ROWS = 2**16, 2**8
_FIRST_MEASURED_ROWS, _MOST_MEASURED_ROWS = 2**6, 2**13  # at once


def recognises(source: Source) -> bool:
    return source.start.startswith(b"PAR1\x15")


def read(source: Source) -> RawTable:
    path, limits = source.path, source.limits
    with _explained():
        with _open(path) as file:
            about = file.metadata
            limits.check_columns(about.num_columns)
            limits.check_unpacked(8 * about.num_rows * about.num_columns)
            limits.check_unpacked(sum(_group_bytes(about)))
            kinds = dict(_leaves(_written_schema(file)))
            leaves = list(map(file.schema.column, range(about.num_columns)))
            strings = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
            repeated = [leaf for leaf in leaves if leaf.max_repetition_level]
            lists = [leaf.path for leaf in repeated if leaf.physical_type != "BYTE_ARRAY"]
        if lists:  # a few bytes can stand for a long list of zeros
            _measure(path, lists, _LIST_BATCH_ROWS, limits)
        try:
            # As dictionaries, so that one long string in a billion rows is measured before it is repeated.
            batches = _batches(path, strings, limits)
        except (pa.ArrowException, OSError):
            # pyarrow makes no dictionary of a delta encoding. Asking for a column's encoding is no
            # alternative: that aborts the process if the file is damaged.
            _measure(path, strings, _BATCH_ROWS, limits)
            batches = _batches(path, [], limits)
        if not sum(map(len, batches)) or not batches[0].num_columns:
            raise InvalidInput("no_rows", "The file has no rows.")
        limits.check_unpacked(sum(_size(column.chunk(0)) for batch in batches for column in batch.columns))
        return _table(batches, kinds, 1)


def in_pieces(source: Source, size: int) -> Iterator[tuple[RawTable, float]]:
    """Pieces of about `size` bytes, each with the share of the file that has then been read."""
    with _explained():
        with _open(source.path) as file:
            kinds = dict(_leaves(_written_schema(file)))
        for piece, passed, share in cut(source, size):
            batches = [_flat(pa.table(batch), source.limits) for batch in piece]
            yield _table(batches, kinds, passed + 1), share


def cut(source: Source, size: int) -> Iterator[tuple[list[pa.RecordBatch], int, float]]:
    """Likewise as Arrow has them, and with the number of the rows before each piece."""
    options = {"buffer_size": 2**16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with _explained(), _open(source.path, **options) as file:
        about = file.metadata
        source.limits.check_columns(about.num_columns)
        if not about.num_rows or not about.num_columns:
            raise InvalidInput("no_rows", "The file has no rows.")

        def measured(batch: pa.RecordBatch) -> int:
            """A dictionary makes long strings take little room in the file, so its sizes do not tell."""
            return max(sum(map(_size, batch.columns)), 8 * about.num_columns * len(batch))

        first = next(file.iter_batches(_FIRST_MEASURED_ROWS))
        row_bytes = max(sum(_group_bytes(about)) // about.num_rows, measured(first) // len(first))
        piece, held, passed, done = [], 0, 0, 0
        for batch in file.iter_batches(min(1 + size // row_bytes, _MOST_MEASURED_ROWS), use_threads=False):
            piece.append(batch)
            held, done = held + (latest := measured(batch)), done + len(batch)
            if held + latest > size or done == about.num_rows:
                yield piece, passed, done / about.num_rows
                piece, held, passed = [], 0, done
        if passed != about.num_rows:
            raise OSError(f"it states {about.num_rows} rows, and holds {done}")


def records(path: Path, columns: list[str]) -> list[dict[str, Any]]:
    with _explained(), _open(path) as file:
        return file.read(columns).to_pylist()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, binascii.Error) as error:
        raise InvalidInput(
            "bad_file", f"The Parquet file is damaged or cut short: {str(error)[:200]}."
        ) from None


def _table(batches: list[pa.Table], kinds: dict[str, pa.DataType], first_line: int) -> RawTable:
    names = batches[0].column_names
    kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]  # pandas' index
    kept = kept or [0]
    columns = [joined([_cells(names[at], batch[at].chunk(0)) for batch in batches]) for at in kept]
    types = [kinds.get(names[at], pa.null()) for at in kept]
    return RawTable(
        [names[at].strip() for at in kept],
        columns,
        np.arange(len(columns[0])) + first_line,
        [],
        typed=True,
        stated={at: stated for at, stated in enumerate(map(stated_type, types)) if stated},
        ticks={at: TICKS[kind.unit] for at, kind in enumerate(types) if pa.types.is_duration(kind)},
    )


def _open(path: Path, **options: Any) -> Any:
    from pyarrow import parquet  # slow to import

    return parquet.ParquetFile(path, page_checksum_verification=True, **options)


def _written_schema(file: Any) -> pa.Schema:
    """Only the schema that Arrow leaves in a file's metadata shows a categorical of numbers."""
    written = (file.metadata.metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else file.schema_arrow


def _leaves(fields: Iterable[pa.Field], prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _group_bytes(about: Any) -> list[int]:
    return [about.row_group(at).total_byte_size for at in range(about.num_row_groups)]


def _batches(path: Path, as_dictionaries: list[str], limits: Limits) -> list[pa.Table]:
    # In nanoseconds, Spark's INT96 timestamps would wrap around after the year 2262.
    with _open(path, read_dictionary=as_dictionaries, coerce_int96_timestamp_unit="us") as file:
        return [_flat(pa.table(batch), limits) for batch in file.iter_batches()]


def _measure(path: Path, columns: list[str], most_rows: int, limits: Limits) -> None:
    """Unpack them in batches that are within the limit, if no row is larger than its stored group."""
    with _open(path) as file:
        rows, size = limits.unpacked_bytes // max([1, *_group_bytes(file.metadata)]), 0
        for batch in file.iter_batches(min(max(rows, 1), most_rows), columns=columns, use_threads=False):
            size += batch.get_total_buffer_size()
            limits.check_unpacked(size)


def _flat(table: pa.Table, limits: Limits) -> pa.Table:
    table.validate(full=True)
    for _ in range(limits.nesting):
        if not any(map(pa.types.is_struct, table.schema.types)):
            return table
        table = table.flatten()
    raise TooLarge("too_deep", f"A column is nested deeper than the limit of {limits.nesting} levels.")


def _size(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()


def _cells(name: str, column: pa.Array) -> pa.Array:
    try:
        return as_cells(column)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise InvalidInput(
            "bad_type",
            f"Column {show(name)} has the type {str(column.type)[:80]}, which is not a number, a date, "
            "text or a list of numbers. Leave it out, or spread it over columns.",
        ) from None
