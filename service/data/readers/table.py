"""From columns of text to a table with names, types and missing values, whatever its format."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import MISSING, matches
from service.data.dataset import Column, TableDataset, require_numbers
from service.data.messages import show, show_all, suggest
from service.data.options import ReadOptions
from service.data.readers.inference import doubt_points, find_decimal, infer_numbers
from service.errors import InvalidInput
from solvers.results import Notice

MAX_WARNINGS = 50


class RawTable(NamedTuple):
    header: list[str] | None
    columns: list[pa.Array]
    lines: np.ndarray  # where each row begins in the file
    warnings: list[Notice]


def build_table(raw: RawTable, options: ReadOptions, like: TableDataset | None) -> TableDataset:
    warnings = list(raw.warnings)
    columns, lines = _without_blank_rows([pc.utf8_trim_whitespace(text) for text in raw.columns], raw.lines)
    missing_values = like.missing_values if like else MISSING
    if options.missing_values is not None:
        missing_values = ["", *(value.strip() for value in options.missing_values)]
    spellings, null = pa.array(missing_values, pa.large_string()), pa.scalar(None, pa.large_string())
    columns = [pc.if_else(pc.is_in(text, spellings), null, text) for text in columns]
    cells = _named(columns, raw.header, options.column_names, like, warnings)
    types = _given_types(list(cells), options.types or {}, like)
    candidates = {name: text for name, text in cells.items() if types.get(name) != "category"}
    decimal = find_decimal(candidates, lines, options.decimal)

    described, parsed = [], {}
    for name, text in cells.items():
        numbers = None
        if types.get(name) == "number":
            numbers = require_numbers(name, text, lines, decimal)
        elif name not in types:
            numbers = infer_numbers(name, text, lines, decimal, warnings)
        if numbers is None:
            described.append(Column(name, "category", text.null_count))
        else:
            described.append(Column(name, "number", int(np.isnan(numbers).sum())))
            parsed[name] = numbers
    if decimal == "." and options.decimal is None:
        warnings += doubt_points({name: cells[name] for name in parsed}, lines)
    if len(warnings) > MAX_WARNINGS:
        rest = Notice("more_warnings", f"{len(warnings) - MAX_WARNINGS} more warnings are not shown.")
        warnings = [*warnings[:MAX_WARNINGS], rest]
    if len(cells) == 1:
        warnings.append(
            Notice("one_column", "The table has one column. If it should have more, set `delimiter`.")
        )
    return TableDataset(
        described, pa.table(cells), pa.table(parsed), lines, decimal, missing_values, warnings
    )


def _without_blank_rows(columns: list[pa.Array], lines: np.ndarray) -> tuple[list[pa.Array], np.ndarray]:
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


def _named(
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
    return [columns[at] for at in kept], [header[at] for at in kept]


def _is_index(text: pa.Array) -> bool:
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


def _given_types(names: list[str], given: dict[str, str], like: TableDataset | None) -> dict[str, str]:
    known = set(names)
    for name, kind in given.items():
        if name not in known:
            raise InvalidInput(
                "unknown_column", f"types: there is no column {show(name)}. {suggest(name, names)}"
            )
        if kind not in ("number", "category"):
            raise InvalidInput(
                "bad_option", f'types: column {show(name)} can be "number" or "category", not {show(kind)}.'
            )
    inherited: dict[str, str] = {column.name: column.type for column in like.columns} if like else {}
    return inherited | given
