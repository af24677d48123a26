"""ARFF, the format of Weka and OpenML: a header that declares each column's type, and then the rows."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.formats.arff import date_patterns, rows
from riskmin.service.data.formats.arff.header import Attribute, read_header
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput

_START = re.compile(rb"(?i)(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s")


def recognises(source: Source) -> bool:
    return bool(_START.match(source.text.data))


def pieces(source: Source) -> Iterator[RawTable]:
    attributes, data_line = read_header(source.text, source.limits)
    body = rows.read(source.text, data_line, len(attributes), source.limits)
    missing = source.missing_values
    yield RawTable(
        [attribute.name for attribute in attributes],
        [_column(attribute, body, at, missing) for at, attribute in enumerate(attributes)],
        body.lines,
        [],
        typed=True,
        stated={at: attribute.type for at, attribute in enumerate(attributes)},
    )


def _column(attribute: Attribute, body: rows.Body, at: int, missing: list[str]) -> pa.Array:
    cells, owners = body.column(at)

    def place(cell: int) -> str:
        return f"Line {body.lines[owners[cell]]}, column {show(attribute.name)}: {show(cells[cell].as_py())}"

    values = cells
    if attribute.type == "number":
        values = _as_floats(cells)
    elif attribute.date_pattern:
        values = date_patterns.in_iso_form(cells, attribute.date_pattern, missing, place)
    elif attribute.levels:
        values = with_nulls(cells, [each for each in missing if each not in attribute.levels])
        is_known = pc.is_in(values, pa.array([*attribute.levels, None], cells.type))
        if (stranger := is_known.index(False).as_py()) >= 0:
            raise InvalidInput(
                "bad_line", f"{place(stranger)} is not among the declared {show_all(attribute.levels)}."
            )
    if len(owners) == len(body.lines):
        return values
    places = np.full(len(body.lines), len(values))
    places[owners] = np.arange(len(values))
    return pa.concat_arrays([values, pa.array([attribute.left_out]).cast(values.type)]).take(places)


def _as_floats(cells: pa.Array) -> pa.Array:
    """They stay text if that would lose digits, or if a message must quote one."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return cells
    return numbers if (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_INTEGERS else cells
