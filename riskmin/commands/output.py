"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from riskmin.wire import Json

_WIDEST_CELL = 60


def warn(warnings: list[Json]) -> None:
    for warning in warnings:
        print(printable(f"Warning: {warning['message']}"), file=sys.stderr)


def printable(text: str) -> str:
    """A file's text must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def table(records: Sequence[Json], fields: Sequence[str] | None = None) -> Iterator[str]:
    """Of these fields, by default all. One that no record has a value for is left out."""
    if not records:
        yield "There are none."
        return
    used = [name for name in fields or records[0] if any(each.get(name) is not None for each in records)]
    yield from aligned([used, *([each.get(name) for name in used] for each in records)])


def aligned(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    cells = [[printable(cell(value)) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()


def cell(value: Any) -> str:
    if isinstance(value, float):
        is_enough = abs(value) < 1000 and not 0.999 < value < 1  # a threshold may lie very near 1
        return f"{value:.4g}" if is_enough else f"{value:.9g}"
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
