"""Tables whose cells are parted by spaces, as R writes them and as programs print them.

Spaces also part words. So it takes evidence to cut at them, and there are several ways to do it.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from riskmin.service.data.cells.numbers import is_number
from riskmin.service.data.formats.csv.quotes import quoted
from riskmin.service.data.formats.csv.sample import Row, evenness, rows_of
from riskmin.service.data.formats.files import Text

Cut = Callable[[str], Row]  # from a line to its cells, which keep their quotes

_QUOTED = r'"(?:[^"\\]|\\.|"")*+"(?![^ \t\n])'
_CELL = re.compile(rf"{_QUOTED}|[^ \t\n]+")
_CELL_WITH_SPACES = re.compile(rf"{_QUOTED}|[^ \t\n]+(?: [^ \t\n]+)*")
_GAP = re.compile(r"\S  +\S")
_GAP_BETWEEN_NUMBERS = re.compile(r"\d  +[-+.]?\d")
_BEGINS_QUOTED = re.compile(rf"{_QUOTED} +\S")
_BETWEEN_NUMBERS_OR_QUOTES = re.compile(r'[\d"] +[-+.]?[\d"]')


def is_table(sample: list[str]) -> bool:
    """Whether lines that no other delimiter cuts are rows of cells, and not one column of text."""
    rows, lines = _best_cut(sample)[1], _filled(sample)
    width, share = evenness(rows)
    if width == 1:
        return False
    numbers = [sum(map(is_number, row)) for row in rows if len(row) == width]
    if _most(count > 1 for count in numbers) and (len(rows[0]) > 1 or 2 * numbers[-1] > width):
        return True
    if share == 1 and not numbers[0] and _most(count > 0 for count in numbers[1:]):
        return True  # names above a number
    if len(rows) - len(numbers) > max(1, len(rows) // 5):
        return False
    return bool(_BEGINS_QUOTED.match(lines[0])) or _most(
        _GAP.search(line) or _BEGINS_QUOTED.match(line) for line in lines
    )


def outrank(delimiter: str, share: float, sample: list[str]) -> bool:
    """Whether a delimiter that cuts this share evenly only seems to, as a comma in 1,5 or "a, b" does."""

    def is_spaced(line: str) -> object:
        if delimiter == "\t":
            return _GAP_BETWEEN_NUMBERS.search(line)
        return (_GAP.search(line) or _BETWEEN_NUMBERS_OR_QUOTES.search(line)) and all(
            delimiter not in cell or is_number(cell) or re.fullmatch(_QUOTED, cell)
            for cell in _CELL.findall(line)
        )

    return _most(map(is_spaced, _filled(sample))) and evenness(_best_cut(sample)[1]).rank() >= (True, share)


def single_spaced(text: Text, sample: list[str]) -> Text:
    """With one space between cells, and quotes around those that are empty or hold a space."""

    def spelled(cell: str) -> bytes:
        is_plain = cell and " " not in cell and not cell.startswith('"')
        return cell.encode() if is_plain or re.fullmatch(_QUOTED, cell) else quoted(cell.encode())

    if (cut := _best_cut(sample)[0]) is None:
        return text
    return text.rewritten(b" ".join(map(spelled, cut(line.decode()))) + b"\n" for line in text.lines())


def _best_cut(sample: list[str]) -> tuple[Cut | None, list[Row]]:
    """The most even, and the sample so cut. None where each single space is a delimiter, as in CSV."""
    lines, rows = _filled(sample), rows_of(sample, " ")
    runs = list(map(_CELL.findall, lines))
    if not any(map(_GAP.search, lines)):
        is_better = evenness(runs) != evenness(rows) and evenness(runs).share >= evenness(rows).share
        return (_CELL.findall, runs) if is_better else (None, rows)
    cuts = [
        _CELL.findall,
        _CELL_WITH_SPACES.findall,
        _by_position(lines) if evenness(runs).share < 1 else None,
    ]
    ways: list[tuple[Cut | None, list[Row]]] = [(cut, list(map(cut, lines))) for cut in cuts if cut]
    if rows and all(rows[0][1:]):  # then two spaces in a later row may be an empty cell
        ways.insert(0, (None, rows))
    return max(ways, key=lambda way: evenness(way[1]).rank())


def _by_position(lines: list[str]) -> Cut | None:
    """Cut where every line has a space. Only so can a cell be left blank."""
    used = np.zeros(max(map(len, lines)), bool)
    for line in lines:
        used[: len(line)] |= np.frombuffer(line.encode("utf-32-le"), np.uint32) > ord(" ")
    edges = np.flatnonzero(np.diff(used, prepend=False, append=False)).tolist()
    starts, is_awaiting_name = [0], False
    for previous_end, start, end in zip(edges[1::2], edges[2::2], edges[3::2], strict=False):
        # A stretch with no name above it is a word of some cells. It belongs to the nearer column.
        is_named = bool(lines[0][start:end].strip())
        is_before_next = end + 1 < len(used) and bool(used[end + 1])
        if not is_awaiting_name and (is_named or is_before_next or start - previous_end > 1):
            starts.append(start)
            is_awaiting_name = True
        is_awaiting_name &= not is_named

    def cut(line: str) -> Row:
        if line.isspace() or any(line[start - 1 : start].strip() for start in starts[1:]):
            return _CELL.findall(line)  # a line below the sample may be out of step
        return [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]

    if not all(cut(lines[0])[1:]):  # every column needs a name, but an index
        return None
    cells = (cell for line in lines for cell in cut(line))
    joins_two = (" " in cell and ("  " in cell or all(map(is_number, cell.split()))) for cell in cells)
    return None if any(joins_two) else cut


def _filled(sample: list[str]) -> list[str]:
    return [line for line in sample if not line.isspace()]


def _most(votes: Iterator[object]) -> bool:
    cast = list(map(bool, votes))
    return 2 * sum(cast) > len(cast)
