"""Which of a file's rows and columns belong to its table, and what the columns are called."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_list, is_text, matches
from riskmin.service.data.cells.missing import filled_rows, with_nulls
from riskmin.service.data.cells.numbers import missing_codes, spell
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

_MAX_INDEX_LEVELS = 3


class RawColumn(NamedTuple):
    cells: pa.Array  # null where missing
    written: pa.Array  # before missing cells became null
    position: int  # in the file


class Outline(NamedTuple):
    columns: dict[str, RawColumn]
    lines: np.ndarray
    empty_lines: np.ndarray  # of the rows without a value. NA is a value here
    warnings: list[Notice]


def find_outline(
    raw: RawTable, options: ReadOptions, like: TableDataset | None, missing: list[str]
) -> Outline:
    if not len(raw.lines):
        raise InvalidInput(
            "no_rows", "The file has a header but no rows. If that line is data, set `header`."
        )
    written, lines, warnings = trimmed(raw.columns), raw.lines, list(raw.warnings)
    filled = filled_rows(written, len(lines))
    empty_lines = lines[~filled] if filled.any() else lines[:0]  # a table needs a row
    if len(empty_lines):
        written, lines = [column.filter(filled) for column in written], lines[filled]
    cells = threads.each(lambda each: nulled(each, missing, options.decimal), written)
    positions = _named(cells, raw.header, options.column_names, like, warnings)
    columns = {name: RawColumn(cells[at], written[at], at) for name, at in positions.items()}
    return Outline(columns, lines, empty_lines, warnings)


def trimmed(columns: list[pa.Array]) -> list[pa.Array]:
    return threads.each(lambda each: pc.utf8_trim_whitespace(each) if is_text(each) else each, columns)


def nulled(column: pa.Array, missing: list[str], decimal: str | None) -> pa.Array:
    if is_text(column):
        return with_nulls(column, missing)
    if is_list(column):
        return column
    return with_nulls(column, missing_codes(missing, decimal or ".")).cast(pa.float64())


def _named(
    columns: list[pa.Array],
    header: list[str] | None,
    given: list[str] | None,
    like: TableDataset | None,
    warnings: list[Notice],
) -> dict[str, int]:
    """The position of each column that is kept."""
    option, lent, kept = "column_names", like.cells.column_names if like else [], list(range(len(columns)))
    if like and lent and header is None and not given:
        option, given = "like", lent
        if like.target is not None and len(columns) == len(lent) - 1:
            message = "The file has no header and is one column short, so it was taken to lack"
            warnings.append(Notice("target_absent", f"{message} {show(like.target)}."))
            given = [name for name in lent if name != like.target]
    if given is None or len(given) != len(columns):
        kept = _without_padding(columns, header, lent, warnings)
    names = [header[at] if header else "" for at in kept]
    if given is not None:
        names = [name.strip() for name in given]
        if len(names) != len(kept):
            raise InvalidInput(
                "bad_option",
                f"{option}: {len(names)} names do not fit {len(kept)} columns. Give `column_names` with "
                "one name for each, or set `header` if the file's first row holds the names.",
            )
        if len(set(names)) < len(names) or not all(names):
            raise InvalidInput(
                "bad_option", "column_names: each name must be filled in, and differ from the rest."
            )
    return dict(zip(_distinct_names(names, warnings), kept, strict=True))


def _without_padding(
    columns: list[pa.Array], header: list[str] | None, lent: list[str], warnings: list[Notice]
) -> list[int]:
    """Drop what programs add to a table: empty columns with no name, and the index of R or pandas."""
    if header is None:
        width = len(columns)
        while width > max(len(lent), 1) and columns[width - 1].null_count == len(columns[0]):
            width -= 1
        return list(range(width))
    kept = [at for at, text in enumerate(columns) if header[at] or text.null_count < len(text)] or [0]
    unnamed = list(takewhile(lambda at: not header[at], kept[:-1]))
    if not unnamed or "column_1" in lent or not _is_index([columns[at] for at in unnamed]):
        return kept
    which = "The first column has" if len(unnamed) == 1 else f"The first {len(unnamed)} columns have"
    message = (
        f"{which} no name, and what looks like a row index was left out. "
        "To keep a column, name it in the header or in `column_names`."
    )
    warnings.append(Notice("index_dropped", message))
    return kept[len(unnamed) :]


def _is_index(levels: list[pa.Array]) -> bool:
    """Whether these columns tell the rows apart, or number them as pandas does."""
    texts = [level if is_text(level) else spell(level) for level in levels]
    if len(texts) > _MAX_INDEX_LEVELS or any(matches(text, r"^-?\d*[.,]\d+$").any() for text in texts):
        return False
    rows = len(texts[0])
    keys = pc.binary_join_element_wise(*texts, pa.scalar("\n", pa.large_string()))
    distinct = pc.count_distinct(keys).as_py()
    if distinct == rows:
        return True
    if len(texts) > 1 or not matches(keys, r"^[0-9]{1,15}$").all():
        return False
    # Each of the frames that `concat` joined counts from 0. Rows may since have been dropped or shuffled.
    numbers = keys.cast(pa.int64()).to_numpy()
    steps = np.diff(numbers)
    counts_up = numbers[0] == 0 and (steps == 1).any() and ((steps == 1) | (numbers[1:] == 0)).all()
    if counts_up and (distinct > 2 or (steps != 0).all()):
        return True
    return (distinct > 2 and 3 * (steps > 0).sum() > 2 * len(steps)) or distinct > max(20, rows // 10)


def _distinct_names(header: list[str], warnings: list[Notice]) -> list[str]:
    taken, names = set(header), []
    last_suffix: dict[str, int] = {}
    renamed = []
    for position, written in enumerate(header, 1):
        name = stem = written or f"column_{position}"
        if stem in last_suffix or (not written and stem in taken):
            while name in taken:
                last_suffix[stem] = last_suffix.get(stem, 1) + 1
                name = f"{stem}_{last_suffix[stem]}"
            renamed.append(name)
        last_suffix.setdefault(stem, 1)
        taken.add(name)
        names.append(name)
    if renamed:
        warnings.append(
            Notice("duplicate_name", f"Columns with a repeated name were renamed {show_all(renamed)}.")
        )
    return names
