"""Which decimal mark a table uses."""

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.arrays import buffers, matches
from riskmin.service.data.cells.numbers import number_pattern
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_POINT_THEN_THREE = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


def has_comma(text: pa.Array) -> bool:
    letters, offsets = buffers(text)
    return bool((letters[offsets[0] : offsets[-1]] == ord(",")).any())


def find_decimal(
    columns: dict[str, pa.Array], lines: np.ndarray, given: str | None, expected: str | None
) -> str:
    """One mark for the whole table: that of the most cells which can be read in only one way.

    `expected` is the mark of an earlier file of the kind, which settles doubt.
    """
    if given is not None:
        if given not in (".", ","):
            raise InvalidInput("bad_option", f'decimal: give "." or ",", not {show(given)}.')
        return given
    if expected != "," and not any(has_comma(text) for text in columns.values()):
        return "."
    points = commas = 0
    doubt = None
    for name, text in columns.items():
        as_point, as_comma = matches(text, number_pattern(".")), matches(text, number_pattern(","))
        if 2 * (as_point | as_comma).sum() < len(text) - text.null_count:
            continue
        points += (as_point & ~as_comma).sum()
        commas += (as_comma & ~as_point).sum()
        either = np.flatnonzero(as_point & as_comma & matches(text, ","))
        if doubt is None and len(either):
            doubt = f"Line {lines[either[0]]}, column {show(name)}: {show(text[either[0]].as_py())}"
    if expected == "," and not points:
        return ","
    if doubt and not (points or commas or expected):
        raise InvalidInput(
            "ambiguous_decimal",
            f'{doubt} can be read in two ways. Set `decimal` to "," if the comma is the decimal mark, or to '
            '"." if it marks thousands.',
        )
    return "," if commas > points else "."


def doubt_points(columns: dict[str, pa.Array], lines: np.ndarray) -> list[Notice]:
    """Warn of a column such as 747, 1.787, 4.789, if no point in the table is surely a decimal mark."""
    doubts = []
    for name, text in columns.items():
        pointed = matches(text, r"\.[0-9]")
        if not pointed.any():
            continue
        grouped = matches(text, _POINT_THEN_THREE)
        if (pointed & ~grouped).any():
            return []
        if matches(text, r"^-?[0-9]{1,3}$").any():
            row = int(grouped.argmax())
            message = (
                f"Line {lines[row]}, column {show(name)}: the point in {show(text[row].as_py())} was read as "
                'a decimal mark. If it marks thousands, set `decimal` to ",".'
            )
            doubts.append(Notice("ambiguous_decimal", message))
    return doubts[:1]
