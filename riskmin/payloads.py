"""A notebook's arrays and data frames, as the files and JSON that the client sends."""

import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import IO, Any

import numpy as np

from riskmin import pictures

TEXT_COLUMN = "text"
_BATCH_ROWS = 1000


def with_labels(data: Any, labels: Any) -> tuple[Any, str] | None:
    """A data frame or a list of texts as one table with its labels, and their column's name. Else None."""
    if not (hasattr(data, "columns") or are_texts(data)):
        return None
    import pyarrow as pa

    table = _as_table(data)
    labels = (
        [sorted(each) if isinstance(each, set | frozenset) else each for each in labels]
        if are_tags(labels)
        else np.asarray(labels).ravel()
    )
    if len(labels) != len(table):
        raise ValueError(f"Give one label for each of the {len(table)} rows.")
    target = "label"
    while target in table.column_names:
        target += "_"
    try:
        return table.append_column(target, pa.array(labels, from_pandas=True)), target
    except pa.ArrowException as error:
        raise ValueError(f"The labels cannot be sent: {error}") from None


def are_tags(labels: Any) -> bool:
    """Whether rows have collections of strings. Lists of one string each are a column of classes."""
    if not (isinstance(labels, list | tuple) or getattr(labels, "ndim", None) == 1):
        return False
    lists = [each for each in labels if isinstance(each, list | tuple | set | frozenset | np.ndarray)]
    return any(len(each) != 1 for each in lists) and all(
        isinstance(tag, str) for each in lists for tag in each
    )


def are_texts(data: Any) -> bool:
    """Whether it is a list, series or array of one dimension, of strings that may be missing."""
    if not (isinstance(data, list | tuple) or getattr(data, "ndim", None) == 1) or hasattr(data, "tocsr"):
        return False
    return any(isinstance(each, str) for each in data)


def companions(data: Any, labels: Any, variants: Any) -> dict[str, Any]:
    """The files that go with `data`, by upload field. Those of x.bed are by default x.fam and x.bim."""
    given = {"labels": labels, "variants": variants}
    name = data if isinstance(data, str | os.PathLike) else getattr(data, "name", None)
    if isinstance(name, str | os.PathLike) and Path(name).suffix == ".bed":
        for field, suffix in (("labels", ".fam"), ("variants", ".bim")):
            if given[field] is None and (beside := Path(name).with_suffix(suffix)).is_file():
                given[field] = beside
    return {field: each for field, each in given.items() if each is not None}


def as_file(data: Any, stack: ExitStack, are_labels: bool) -> tuple[str, IO[bytes]]:
    if not are_labels and pictures.names_pictures(data):
        zipped = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pictures.write_zip(Path(data), zipped)
        return Path(data).resolve().name, zipped
    if isinstance(data, str | os.PathLike):
        data = stack.enter_context(Path(data).open("rb"))  # noqa: SIM115
    if hasattr(data, "read"):
        name = Path(str(getattr(data, "name", "upload"))).name
        if data.seekable():
            return name, data
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(data, copy)  # a pipe does not know its length
        copy.flush()  # httpx asks the system for the length, which knows nothing of a buffer
        return name, copy
    buffer = io.BytesIO()
    if not are_labels and (hasattr(data, "columns") or are_texts(data)):
        from pyarrow import parquet

        parquet.write_table(_as_table(data), buffer)
        return "frame.parquet", buffer
    if hasattr(data, "tocsr"):
        from scipy import sparse

        sparse.save_npz(buffer, data.tocsr(), compressed=False)
        return "matrix.npz", buffer
    np.save(buffer, _as_array(data), allow_pickle=False)
    return "array.npy", buffer


def _as_array(data: Any) -> np.ndarray:
    array = np.asarray(data) if hasattr(data, "__array__") else np.array(data, object)
    if array.dtype != object:
        return array
    # Left alone, numpy would turn a NaN among strings into a class called "nan".
    kinds = (str,) if any(isinstance(each, str) for each in array.flat) else (int, float, np.number, np.bool_)
    for position, each in np.ndenumerate(array):
        if not isinstance(each, kinds):
            raise ValueError(
                f"Row {position[0]} holds {each!r}. Give only strings or only numbers, with none missing."
            )
    return np.array(array.tolist())


def _as_table(frame: Any) -> Any:
    """Of types that a file and JSON spell alike, so that predictions read a column as training did."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def plain(column: Any) -> Any:
        if pa.types.is_duration(column.type):
            return pc.divide(column, pa.scalar(1, pa.duration("s")))
        if pa.types.is_time(column.type) or pa.types.is_binary(column.type):
            return column.cast(pa.string())
        if pa.types.is_fixed_size_list(column.type):  # Parquet cannot give back a missing one
            return column.cast(pa.large_list(column.type.value_type))
        return column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column

    try:
        if not hasattr(frame, "columns"):
            table = pa.table({TEXT_COLUMN: pa.array(list(frame), pa.large_string(), from_pandas=True)})
        elif hasattr(frame, "iloc"):
            table = pa.Table.from_pandas(_named_bins(frame), preserve_index=False)
        else:
            table = pa.table(frame)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return pa.table([plain(column) for column in table.columns], table.column_names)
    except pa.ArrowException as error:
        raise ValueError(f"The data cannot be sent: {error}") from None


def _named_bins(frame: Any) -> Any:
    """The categories that `pandas.cut` makes are intervals, which no file format has."""
    frame = frame.copy(deep=False)
    for name, column in frame.select_dtypes("category").items():
        if hasattr(column.cat.categories, "closed"):
            frame[name] = column.cat.rename_categories(str)
    return frame


def as_instances(rows: Any) -> Iterable[Any]:
    if hasattr(rows, "columns"):
        # Some rows at a time, since an embedding takes eight times the memory as a list of Python's floats.
        return (row for batch in _as_table(rows).to_batches(_BATCH_ROWS) for row in batch.to_pylist())
    if pictures.names_pictures(rows):
        return pictures.instances_in(Path(rows))
    if isinstance(rows, os.PathLike):
        raise ValueError(f"{rows} is neither a folder nor a picture.")
    if (
        isinstance(rows, list | tuple)
        and rows
        and all(isinstance(each, bytes | os.PathLike) for each in rows)
    ):
        return map(pictures.as_instance, rows)
    if isinstance(rows, str):
        raise ValueError("Give a list of texts, even for one.")
    if are_texts(rows):
        return [[text] for text in _as_table(rows)[TEXT_COLUMN].to_pylist()]
    if getattr(rows, "dtype", None) == np.bool_:
        rows = rows.astype(np.uint8)
    if hasattr(rows, "tocsr"):
        rows = rows.tocsr()
        ends = map(slice, rows.indptr[:-1], rows.indptr[1:])
        return ({"indices": rows.indices[own], "values": rows.data[own]} for own in ends)
    if isinstance(rows, np.ndarray):
        return (np.where(row == row, row, np.array(None)).ravel() for row in rows)
    return rows


def dumps(value: Any) -> str:
    """Numpy's values become Python's, and dates become text."""
    return json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each))


def plain_keys(value: Any) -> Any:
    """Classes are keys in a spec, and often come from `numpy.unique`."""
    if not isinstance(value, dict):
        return value
    return {
        key.item() if isinstance(key, np.generic) else key: plain_keys(each) for key, each in value.items()
    }


def as_form(options: dict[str, Any]) -> dict[str, str]:
    given = {name: value for name, value in options.items() if value is not None}
    return {
        name: str(value) if isinstance(value, str | date) else dumps(value) for name, value in given.items()
    }
