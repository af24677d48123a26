"""Parquet. A struct's fields become columns such as `user.age`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.messages import show
from service.data.options import Limits
from service.data.readers.source import Source
from service.data.readers.table import RawTable
from service.data.readers.typed import as_cells, joined
from service.errors import InvalidInput, TooLarge


def recognises(source: Source) -> bool:
    return source.start.startswith(b"PAR1\x15")


def read(source: Source) -> RawTable:
    from pyarrow import parquet  # slow to import

    path, limits = source.path, source.limits
    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            limits.check_columns(about.num_columns)
            limits.check_unpacked(8 * about.num_rows * about.num_columns)
            limits.check_unpacked(
                sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            )
            strings = [file.schema.column(at).path for at in range(about.num_columns)]
        # As dictionaries, so that one long string in a billion rows is measured before it is repeated.
        with parquet.ParquetFile(path, read_dictionary=strings) as file:
            batches = [_flat(pa.table(batch), limits) for batch in file.iter_batches()]
        if not sum(map(len, batches)) or not batches[0].num_columns:
            raise InvalidInput("no_rows", "The file has no rows.")
        limits.check_unpacked(sum(_size(column.chunk(0)) for batch in batches for column in batch.columns))
        names = batches[0].column_names
        kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]  # pandas' index
        columns = [joined([_cells(names[at], batch[at].chunk(0)) for batch in batches]) for at in kept or [0]]
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InvalidInput(
            "bad_file", f"The Parquet file is damaged or cut short: {str(error)[:200]}."
        ) from None
    return RawTable(
        [names[at].strip() for at in kept or [0]], columns, np.arange(len(columns[0])) + 1, [], typed=True
    )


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
            f"Column {show(name)} has the type {str(column.type)[:80]}, which is not a number, a date or "
            "text. Leave it out, or spread it over columns.",
        ) from None
