"""Parquet, read so that a small file cannot unpack to more than the limit."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from riskmin.service.data.formats import arrow
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.options import Limits

_BATCH_ROWS, _LIST_BATCH_ROWS = 2**16, 2**8
_FIRST_MEASURED_ROWS, _MOST_MEASURED_ROWS = 2**6, 2**13  # at once


def recognises(source: Source) -> bool:
    return source.start.startswith(b"PAR1\x15")


def pieces(source: Source) -> Iterator[RawTable]:
    with arrow.explained("Parquet"), _open(source.path, buffer_size=2**16, pre_buffer=False) as file:
        source.limits.check_columns(file.metadata.num_columns)
        batches = _all_batches(file, source) if source.is_whole else _small_batches(file, source.piece_bytes)
        yield from arrow.pieces_of(batches, _written_schema(file), file.metadata.num_rows, source)


def records(path: Path, columns: list[str]) -> list[dict[str, Any]]:
    with arrow.explained("Parquet"), _open(path) as file:
        return file.read(columns).to_pylist()


def _small_batches(file: Any, size: int) -> Iterator[pa.RecordBatch]:
    """A dictionary makes long strings take little room in the file, so the first rows are measured too."""
    first = pa.table(next(file.iter_batches(_FIRST_MEASURED_ROWS)))
    row_bytes = max(sum(_group_bytes(file)) // file.metadata.num_rows, arrow.size_of(first) // len(first))
    yield from file.iter_batches(min(1 + size // row_bytes, _MOST_MEASURED_ROWS), use_threads=False)


def _all_batches(file: Any, source: Source) -> Iterator[pa.RecordBatch]:
    about, limits = file.metadata, source.limits
    limits.check_unpacked(max(8 * about.num_rows * about.num_columns, sum(_group_bytes(file))))
    leaves = list(map(file.schema.column, range(about.num_columns)))
    strings = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    repeated = {leaf.path for leaf in leaves if leaf.max_repetition_level}
    if lists := sorted(repeated.difference(strings)):
        _measure(file, lists, _LIST_BATCH_ROWS, limits)  # a few bytes can stand for a long list of zeros
    try:
        # As dictionaries, so that one long string in a billion rows is measured before it is repeated.
        with _open(source.path, read_dictionary=strings) as coded:
            if lists := sorted(repeated.intersection(strings)):
                _measure(coded, lists, _LIST_BATCH_ROWS, limits)
            batches = list(coded.iter_batches())
    except (pa.ArrowException, OSError):
        # pyarrow makes no dictionary of a delta encoding. Asking for a column's encoding is no
        # alternative: that aborts the process if the file is damaged.
        _measure(file, strings, _BATCH_ROWS, limits)
        batches = list(file.iter_batches())
    yield from batches


def _measure(file: Any, columns: list[str], most_rows: int, limits: Limits) -> None:
    """Unpack them in batches that are within the limit, if no row is larger than its stored group."""
    rows, size = limits.unpacked_bytes // max([1, *_group_bytes(file)]), 0
    for batch in file.iter_batches(min(max(rows, 1), most_rows), columns=columns, use_threads=False):
        size += batch.get_total_buffer_size()
        limits.check_unpacked(size)


def _open(path: Path, **options: Any) -> Any:
    from pyarrow import parquet  # slow to import

    # In nanoseconds, Spark's INT96 timestamps would wrap around after the year 2262.
    return parquet.ParquetFile(
        path, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options
    )


def _written_schema(file: Any) -> pa.Schema:
    """Only the schema that Arrow leaves in a file's metadata shows a categorical of numbers."""
    written = (file.metadata.metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else file.schema_arrow


def _group_bytes(file: Any) -> list[int]:
    return [file.metadata.row_group(at).total_byte_size for at in range(file.metadata.num_row_groups)]
