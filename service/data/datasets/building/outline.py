"""Which of a file's rows and columns belong to its table, and what the columns are called."""

from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_text, matches
from riskmin.service.data.cells.missing import filled_rows
from riskmin.service.data.cells.numbers import spell
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show_all
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_MAX_INDEX_LEVELS = 3


def without_empty_rows(
    columns: list[pa.Array], lines: np.ndarray
) -> tuple[list[pa.Array], np.ndarray, np.ndarray]:
    """The rows that hold a value, their lines, and the lines of the others. NA is a value here."""
    if not len(lines):
        raise InvalidInput(
            "no_rows", "The file has a header but no rows. If that line is data, set `header`."
        )
    filled = filled_rows(columns, len(lines))
    if filled.all() or not filled.any():  # a table needs a row
        return columns, lines, lines[:0]
    return [column.filter(filled) for column in columns], lines[filled], lines[~filled]


def named(
    columns: list[pa.Array],
    header: list[str] | None,
    given: list[str] | None,
    like: TableDataset | None,
    warnings: list[Notice],
) -> dict[str, pa.Array]:
    option = "column_names"
    if given is None and header is None and like:
        option, given = "like", like.cells.column_names
    if given is None or len(given) != len(columns):
        columns, header = _without_padding(columns, header, like, warnings)
    if given is not None:
        header = [name.strip() for name in given]
        if len(header) != len(columns):
            raise InvalidInput(
                "bad_option",
                f"{option}: {len(header)} names do not fit {len(columns)} columns. Give `column_names` with "
                "one name for each, or set `header` if the file's first row holds the names.",
            )
        if len(set(header)) < len(header) or not all(header):
            raise InvalidInput(
                "bad_option", "column_names: each name must be filled in, and differ from the rest."
            )
    return dict(zip(_distinct_names(header or [""] * len(columns), warnings), columns, strict=True))


def _without_padding(
    columns: list[pa.Array], header: list[str] | None, like: TableDataset | None, warnings: list[Notice]
) -> tuple[list[pa.Array], list[str] | None]:
    """Drop what programs add to a table: empty columns with no name, and the index of R or pandas."""
    if header is None:
        width = len(columns)
        while width > (like.width if like else 1) and columns[width - 1].null_count == len(columns[0]):
            width -= 1
        return columns[:width], None
    kept = [at for at, text in enumerate(columns) if header[at] or text.null_count < len(text)] or [0]
    unnamed = list(takewhile(lambda at: not header[at], kept[:-1]))
    is_wanted = like is not None and "column_1" in like.cells.column_names
    if unnamed and not is_wanted and _is_index([columns[at] for at in unnamed]):
        which = "The first column has" if len(unnamed) == 1 else f"The first {len(unnamed)} columns have"
        message = (
            f"{which} no name, and what looks like a row index was left out. "
            "To keep a column, name it in the header or in `column_names`."
        )
        warnings.append(Notice("index_dropped", message))
        kept = kept[len(unnamed) :]
    return [columns[at] for at in kept], [header[at] for at in kept]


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
