"""From Arrow's record batches to pieces. A struct's fields become columns such as `user.age`."""

import binascii
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.typed import TICKS, as_cells, holds_strings, joined, stated_type
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge


def pieces_of(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, rows: int, source: Source
) -> Iterator[RawTable]:
    """`schema` and `rows` are what the file states. A batch is never divided."""
    kinds, limits = dict(_leaves(schema)), source.limits
    limits.check_columns(len(kinds))
    if not rows or not kinds:
        raise InvalidInput("no_rows", "The file has no rows.")
    piece, held, passed, done = [], 0, 0, 0
    for batch in filter(len, batches):
        piece.append(_flat(pa.table(batch), limits))
        held, done = held + (latest := size_of(piece[-1])), done + len(batch)
        limits.check_unpacked(held)
        if held + latest > source.piece_bytes or done == rows:
            yield _table(piece, kinds, passed + 1)._replace(share=done / rows)
            piece, held, passed = [], 0, done
    if passed != rows:
        raise OSError(f"it states {rows} rows, and holds {done}")


def size_of(table: pa.Table) -> int:
    """As cells, where a dictionary's long string is repeated in every row that has it."""
    return max(sum(_size(column.chunk(0)) for column in table.columns), 8 * table.num_columns * len(table))


@contextmanager
def explained(title: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, binascii.Error) as error:
        raise InvalidInput(
            "bad_file", f"The {title} file is damaged or cut short: {str(error)[:200]}."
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


def _leaves(fields: Iterable[pa.Field], prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _flat(table: pa.Table, limits: Limits) -> pa.Table:
    table.validate(full=True)
    for _ in range(limits.nesting):
        if not any(map(pa.types.is_struct, table.schema.types)):
            return table
        table = table.flatten()
    raise TooLarge("too_deep", f"A column is nested deeper than the limit of {limits.nesting} levels.")


def _size(column: pa.Array) -> int:
    if holds_strings(column.type):
        return 4 * len(entries := column.flatten()) + _size(entries)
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
            "text or a list of numbers or strings. Leave it out, or spread it over columns.",
        ) from None
