"""The rows of an ARFF file. A dense one lists all its values, and a sparse one is like {0 1.5, 7 red}."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.formats.arff.tokens import between_commas, tokens_of, value_of, values_of
from riskmin.service.data.formats.files import Text
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput

_NEEDS_TOKENS = re.compile(r"""['"%{}]""")
# It stands for '?', which is a value, until the bare ones have become null. No text holds it.
_QUOTED_MARK = "\0"
_INDEX = re.compile(r"[0-9]{1,9}")


class Body(NamedTuple):
    cells: pa.Array  # all that the rows list, in the file's order. Null where missing
    row_ends: np.ndarray  # by row: where its cells end
    by_column: list[np.ndarray]  # where each column's cells stand
    lines: np.ndarray

    def column(self, at: int) -> tuple[pa.Array, np.ndarray]:
        """Its cells, and the row of each."""
        places = self.by_column[at]
        return self.cells.take(places), np.searchsorted(self.row_ends, places, side="right")


def read(text: Text, data_line: int, width: int, limits: Limits) -> Body:
    lines, counts, cells, columns = list[int](), list[int](), list[pa.Array](), list[np.ndarray]()
    every_column = list(range(width))
    for block, first_line in text.blocks():
        own_columns, own_cells = list[int](), list[str]()
        for number, line in enumerate(block.decode().split("\n"), first_line):
            if number > data_line and (row := _row(line, number, every_column)):
                own_columns += row[0]
                own_cells += row[1]
                lines.append(number)
                counts.append(len(row[0]))
        limits.check_unpacked(8 * len(lines) * width)  # what a sparse row leaves out takes room too
        found = with_nulls(pc.utf8_trim_whitespace(pa.array(own_cells, pa.large_string())), ["", "?"])
        cells.append(pc.if_else(pc.equal(found, _QUOTED_MARK), pa.scalar("?", found.type), found))
        columns.append(np.array(own_columns, np.min_scalar_type(width)))
    if not lines:
        raise InvalidInput("no_rows", "The ARFF file has no rows below @data.")
    owners = np.concatenate(columns)
    by_column = np.split(owners.argsort(kind="stable"), np.bincount(owners, minlength=width).cumsum()[:-1])
    return Body(pa.concat_arrays(cells), np.cumsum(counts), by_column, np.array(lines))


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
    for pair in between_commas(tokens[1:-1]):
        if len(pair) != 2 or not _INDEX.fullmatch(pair[0]) or int(pair[0]) >= width:
            raise InvalidInput(
                "bad_line",
                f"Line {number}: {show(' '.join(pair))} is not an index from 0 to {width - 1} and a value.",
            )
        if int(pair[0]) in cells:
            raise InvalidInput("bad_line", f"Line {number} has the index {pair[0]} twice.")
        cells[int(pair[0])] = value_of(pair[1:], number)
    return list(cells), list(cells.values())
