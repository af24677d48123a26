"""The rows of an ARFF file. A dense one lists all its values, and a sparse one is like {0 1.5, 7 red}."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[,{}]|[^\s,{}]+""")
_CLOSED = re.compile(r"""(['"]).*\1""")
_ESCAPE = re.compile(r"""\\([\\'"%nrt])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_NEEDS_TOKENS = re.compile(r"""['"%{}]""")
# It stands for '?', which is a value, until the bare ones have become null. No text holds it.
_QUOTED_MARK = "\0"
_INDEX = re.compile(r"[0-9]{1,9}")


def read_rows(
    source: Source, data_line: int, width: int
) -> tuple[np.ndarray, Iterator[tuple[pa.Array, np.ndarray]]]:
    """The rows' lines. And by column the cells that are listed, null where missing, with the row of each."""
    lines, counts, cells, columns = list[int](), list[int](), list[pa.Array](), list[np.ndarray]()
    every_column = list(range(width))
    for block, first_line in source.text.blocks():
        own_columns, own_cells = list[int](), list[str]()
        for number, line in enumerate(block.decode().split("\n"), first_line):
            if number > data_line and (row := _row(line, number, every_column)):
                own_columns += row[0]
                own_cells += row[1]
                lines.append(number)
                counts.append(len(row[0]))
        source.limits.check_unpacked(8 * len(lines) * width)  # what a sparse row leaves out takes room too
        found = with_nulls(pc.utf8_trim_whitespace(pa.array(own_cells, pa.large_string())), ["", "?"])
        cells.append(pc.if_else(pc.equal(found, _QUOTED_MARK), pa.scalar("?", found.type), found))
        columns.append(np.array(own_columns, np.min_scalar_type(width)))
    if not lines:
        raise InvalidInput("no_rows", "The ARFF file has no rows below @data.")
    owners = np.concatenate(columns)
    by_column = np.split(owners.argsort(kind="stable"), np.bincount(owners, minlength=width).cumsum()[:-1])
    listed, row_ends = pa.concat_arrays(cells), np.cumsum(counts)
    return np.array(lines), ((listed.take(own), row_ends.searchsorted(own, "right")) for own in by_column)


def _row(line: str, number: int, every_column: list[int]) -> tuple[Sequence[int], list[str]] | None:
    """The columns that it lists, and their cells. None for a comment or a blank line."""
    width = len(every_column)
    if line.count(",") == width - 1 > 0 and not _NEEDS_TOKENS.search(line):
        return every_column, line.split(",")
    if not (tokens := tokens_of(line)):
        return None
    tokens = [_QUOTED_MARK if token in ("'?'", '"?"') else token for token in tokens]
    if "{" in tokens[1:]:
        raise InvalidInput(
            "bad_line",
            f"Line {number} has a weight in braces, or a brace outside quotes. Give weights an attribute of "
            "their own, and name it as `weight` in training.",
        )
    if tokens[0] == "{":
        return _sparse_row(tokens, number, width)
    if len(cells := values_of(tokens, number)) != width:
        raise InvalidInput(
            "ragged_row",
            f"Line {number} has {len(cells)} values, and the header declares {width} attributes: "
            f"{show(line.strip())}.",
        )
    return every_column, cells


def _sparse_row(tokens: list[str], number: int, width: int) -> tuple[list[int], list[str]]:
    if tokens[-1] != "}":
        raise InvalidInput("bad_line", f"Line {number} opens a brace that does not close at its end.")
    cells: dict[int, str] = {}
    for pair in _between_commas(tokens[1:-1]):
        if len(pair) != 2 or not _INDEX.fullmatch(pair[0]) or int(pair[0]) >= width:
            raise InvalidInput(
                "bad_line",
                f"Line {number}: {show(' '.join(pair))} is not an index from 0 to {width - 1} and a value.",
            )
        if int(pair[0]) in cells:
            raise InvalidInput("bad_line", f"Line {number} has the index {pair[0]} twice.")
        cells[int(pair[0])] = value_of(pair[1:], number)
    return list(cells), list(cells.values())


def tokens_of(line: str) -> list[str]:
    """Words, quoted strings, commas and braces, without a comment. Quoted ones keep their quotes."""
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _between_commas(tokens: list[str]) -> list[list[str]]:
    """A comma at the end parts nothing."""
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return groups if groups[-1] else groups[:-1]


def values_of(tokens: list[str], line: int) -> list[str]:
    """Commas part them or, if there are none, spaces do."""
    if "," not in tokens:
        return [value_of([token], line) for token in tokens]
    return [value_of(group, line) for group in _between_commas(tokens)]


def value_of(tokens: list[str], line: int) -> str:
    if not tokens or tokens[0][0] not in "'\"":
        return " ".join(tokens)
    if len(tokens) > 1 or not _CLOSED.fullmatch(tokens[0]):
        raise InvalidInput("open_quote", f"Line {line} opens a quote that does not close at its value's end.")
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), tokens[0][1:-1]).strip()
