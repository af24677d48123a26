"""Cells that hold a list of numbers, such as an embedding: as text like [0.1, 0.2], or as Arrow's lists."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_text, matches
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.cells.numbers import parse_numbers
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.compute import threads

_BLOCK_BYTES = 2**22
_LONGER_THAN_A_PLACEHOLDER = 16


def are_mostly_vectors(sample: pa.Array) -> bool:
    """Judged by looks alone."""
    if not pc.starts_with(sample, "[").true_count:
        return False
    looks = matches(sample, r'^\[[^]["]*[0-9][^]["]*\]$') & matches(sample, r"(?i)^\[\s*([-+.0-9]|null|nan)")
    return 2 * looks.sum() > _is_present(sample).sum()


def read(
    cells: pa.Array, place: Callable[[int], str], limits: Limits, length: int | None = None
) -> np.ndarray:
    """Rows x entries, with NaN for what is missing. Without a model's `length`, the first cell sets it."""
    present = np.flatnonzero(_is_present(cells))
    wanted = f"the model takes {length}"
    if length is None:
        length = len(_as_lists(cells, present[:1], place)[0]) if len(present) else 1
        wanted = f"the first in its column has {length}"
    if length > limits.columns:
        raise TooLarge(
            "too_wide",
            f"{place(present[0])}: the vector has {length} numbers; the limit is {limits.columns}. Send "
            "wider data as a matrix.",
        )
    limits.check_unpacked(8 * len(cells) * length)
    is_narrow = not is_text(cells) and pa.types.is_float32(cells.type.value_type)
    values = np.full((len(cells), length), np.nan, np.float32 if is_narrow else np.float64)
    for block in threads.chunks(len(present), 1 + _BLOCK_BYTES * len(present) // (cells.nbytes + 1)):
        rows = present[block]
        lists = _as_lists(cells, rows, place)
        lengths = pc.list_value_length(lists).to_numpy()
        for at in np.flatnonzero((lengths != length) | (lengths == 0))[:1]:
            found = f"has {lengths[at]} numbers, and {wanted}" if lengths[at] else "is empty"
            raise InvalidInput("not_a_vector", f"{place(rows[at])}: the array {found}.")
        values[rows] = _as_numbers(lists.flatten(), length, rows, place)
    return values


def as_column(values: np.ndarray) -> pa.Array:
    """As a table stores them."""
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])


def as_lists(values: np.ndarray) -> pa.Array:
    """As a reader gives them: null for a missing vector or entry."""
    starts, is_missing = np.arange(len(values) + 1) * values.shape[1], np.isnan(values).all(axis=1)
    entries = pa.array(values.ravel(), from_pandas=True)
    return pa.LargeListArray.from_arrays(starts, entries, mask=pa.array(is_missing))


def _is_present(cells: pa.Array) -> np.ndarray:
    if is_text(cells):
        return ~is_placeholder(pc.utf8_slice_codeunits(cells, 0, _LONGER_THAN_A_PLACEHOLDER))
    return cells.is_valid().to_numpy(zero_copy_only=False)


def _as_lists(cells: pa.Array, rows: np.ndarray, place: Callable[[int], str]) -> pa.Array:
    cells = cells.take(rows)
    if not is_text(cells):
        return cells
    is_array = pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]"))
    if (at := is_array.index(False).as_py()) >= 0:
        cell = show(cells[at].as_py())
        raise InvalidInput("not_a_vector", f"{place(rows[at])}: {cell} is not an array like [0.1, 0.2].")
    inside = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(cells, 1, -1))
    # numpy prints an array without commas.
    has_commas = pc.match_substring(inside, ",").true_count
    lists = pc.split_pattern(inside, ",") if has_commas else pc.ascii_split_whitespace(inside)
    is_empty = pc.equal(inside, "")
    return pc.if_else(is_empty, pa.scalar([], lists.type), lists) if is_empty.true_count else lists


def _as_numbers(entries: pa.Array, length: int, rows: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    if is_text(entries):
        entries = pc.ascii_trim_whitespace(entries)
        numbers, unparsed = parse_numbers(entries, ".")
    else:
        numbers, unparsed = entries.to_numpy(zero_copy_only=False), np.zeros(0, np.intp)
    for at in np.r_[unparsed, np.flatnonzero(np.isinf(numbers))][:1]:
        entry = show(entries[at].as_py())
        raise InvalidInput(
            "not_a_vector",
            f"{place(rows[at // length])}: the array holds {entry}, which is no finite number.",
        )
    return numbers.reshape(len(rows), length)
