"""ARFF, the format of Weka and OpenML: a header that declares each column's type, and then the rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.formats.arff.rows import read_rows, tokens_of, value_of, values_of
from riskmin.service.data.formats.pieces import STRING, RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput

_START = re.compile(rb"(?i)(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s")
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")  # of a date pattern such as dd/MM/yyyy HH:mm
# strptime's, by a run of one letter or, whatever the run's length, by that letter.
_CODES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f"},
    **{"a": "%p", "Z": "%z", "X": "%z", "%": "%%"},
}


class _Attribute(NamedTuple):
    name: str
    type: str  # as `RawTable.stated` has it
    left_out: str | None  # what a sparse row means by leaving it out
    levels: Sequence[str] = ()
    date_pattern: str = ""


def recognises(source: Source) -> bool:
    return bool(_START.match(source.text.data))


def pieces(source: Source) -> Iterator[RawTable]:
    attributes, data_line = _read_header(source)
    lines, listed = read_rows(source, data_line, len(attributes))
    columns = []
    for attribute, (cells, rows) in zip(attributes, listed, strict=True):
        values = _values(attribute, cells, lines[rows], source.missing_values)
        if len(rows) < len(lines):
            places = np.full(len(lines), len(rows))
            places[rows] = np.arange(len(rows))
            values = pa.concat_arrays([values, pa.array([attribute.left_out]).cast(values.type)]).take(places)
        columns.append(values)
    stated = {at: attribute.type for at, attribute in enumerate(attributes)}
    yield RawTable([attribute.name for attribute in attributes], columns, lines, [], True, stated=stated)


def _read_header(source: Source) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(source.text.lines(), 1):
        keyword, *rest = tokens_of(line.decode()) or [""]
        if keyword.lower() == "@data" and attributes and not rest:
            return attributes, number
        if keyword.lower() == "@attribute" and len(rest) > 1:
            attributes.append(_attribute(value_of(rest[:1], number), rest[1], rest[2:], number))
            source.limits.check_columns(len(attributes))
        elif keyword.lower() not in ("", "@relation"):
            raise InvalidInput(
                "bad_line",
                f"Line {number}: {show(line.decode().strip())} has no place in an ARFF header. That has "
                "@relation, then an @attribute with a name and a type for each column, and then @data.",
            )
    raise InvalidInput("no_rows", "The ARFF file has no line @data, and so no rows.")


def _attribute(name: str, kind: str, rest: list[str], line: int) -> _Attribute:
    match kind.lower():
        case "numeric" | "real" | "integer":  # a range may follow, which Weka ignores too
            return _Attribute(name, "number", "0")
        case "string":
            return _Attribute(name, STRING, None)
        case "date":
            return _Attribute(name, "date", "1970-01-01", date_pattern=value_of(rest, line))
        case "{" if len(rest) > 1 and rest[-1] == "}" and (levels := values_of(rest[:-1], line)):
            return _Attribute(name, "category", levels[0], levels)
    raise InvalidInput(
        "bad_type",
        f"Line {line}: the attribute {show(name)} has the type {show(' '.join([kind, *rest]))}. riskmin "
        "reads numeric, string, date, and levels such as {a, b}. A name with spaces needs quotes.",
    )


def _values(attribute: _Attribute, cells: pa.Array, lines: np.ndarray, missing: list[str]) -> pa.Array:
    def refusal(code: str, cell: str, reason: str) -> InvalidInput:
        place = f"Line {lines[cells.index(cell).as_py()]}, column {show(attribute.name)}"
        return InvalidInput(code, f"{place}: {show(cell)} is not {reason}.")

    def in_iso_form(cell: str) -> str:
        with suppress(ValueError, re.error):  # the second for a pattern that has a field twice
            return datetime.strptime(cell, pattern).isoformat().removesuffix("T00:00:00")
        if cell not in missing:
            raise refusal("not_a_date", cell, f"a date like {show(attribute.date_pattern)}")
        return cell

    if attribute.type == "number":
        with suppress(pa.ArrowInvalid):  # they stay text if a message must quote one, or digits would be lost
            if (pc.max(pc.abs(numbers := cells.cast(pa.float64()))).as_py() or 0) < EXACT_INTEGERS:
                return numbers
    elif attribute.date_pattern:
        pattern, coded = _for_strptime(attribute.date_pattern), cells.dictionary_encode()
        return pa.array(map(in_iso_form, coded.dictionary.to_pylist()), cells.type).take(coded.indices)
    elif attribute.levels:
        cells = with_nulls(cells, [each for each in missing if each not in attribute.levels])
        if undeclared := with_nulls(cells, attribute.levels).drop_null():
            raise refusal(
                "bad_line", undeclared[0].as_py(), f"among the declared {show_all(attribute.levels)}"
            )
    return cells


def _for_strptime(pattern: str) -> str:
    def code(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1].replace("%", "%%") or "'"
        if found := _CODES.get(field[0], _CODES.get(field[0][0])):
            return found
        message = f"The date pattern {show(pattern)} has {show(field[0])}, which riskmin does not read."
        raise InvalidInput("bad_type", message)

    # With no "a" to say which half of the day it is, "hh" is a common slip for "HH".
    codes = _JAVA_FIELD.sub(code, pattern)
    return codes if "%p" in codes else codes.replace("%I", "%H")
