"""Which of a file's rows and columns belong to its table, and what the columns are called."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import is_text, matches, spell
from service.data.dataset import TableDataset
from service.data.messages import show_all
from service.errors import InvalidInput
from solvers.core.results import Notice


def without_blank_rows(columns: list[pa.Array], lines: np.ndarray) -> tuple[list[pa.Array], np.ndarray]:
    filled = np.zeros(len(lines), bool)
    for text in columns:
        filled |= pc.binary_length(text).to_numpy() > 0
    rows = int(filled.sum())
    if not rows:
        raise InvalidInput(
            "no_rows", "The file has a header but no rows. If that line is data, set `header`."
        )
    if filled[:rows].all():
        return [text[:rows] for text in columns], lines[:rows]
    return [text.filter(filled) for text in columns], lines[filled]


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
        columns, header = _without_padding(columns, header, warnings)
    if given is not None:
        header = [name.strip() for name in given]
        if len(header) != len(columns):
            raise InvalidInput(
                "bad_option", f"{option}: {len(header)} names do not fit {len(columns)} columns."
            )
        if len(set(header)) < len(header) or not all(header):
            raise InvalidInput(
                "bad_option", "column_names: each name must be filled in, and differ from the rest."
            )
    return dict(zip(_distinct_names(header or [""] * len(columns), warnings), columns, strict=True))


def _without_padding(
    columns: list[pa.Array], header: list[str] | None, warnings: list[Notice]
) -> tuple[list[pa.Array], list[str] | None]:
    """Drop what programs add to a table: empty columns with no name, and the index of R or pandas."""
    if header is None:
        trailing = len(columns) > 1 and columns[-1].null_count == len(columns[-1])
        return columns[:-1] if trailing else columns, None
    kept = [at for at, text in enumerate(columns) if header[at] or text.null_count < len(text)]
    if len(kept) > 1 and not header[0] and kept[0] == 0 and _is_index(columns[0]):
        message = (
            "The first column has no name and differs in every row, so it was left out as a row index. "
            "To keep it, name it in the header or in `column_names`."
        )
        warnings.append(Notice("index_dropped", message))
        kept = kept[1:]
    kept = kept or [0]
    return [columns[at] for at in kept], [header[at] for at in kept]


def _is_index(column: pa.Array) -> bool:
    text = column if is_text(column) else spell(column)
    return pc.count_distinct(text).as_py() == len(text) and not matches(text, r"^-?\d*[.,]\d+$").any()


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
