"""Dates in the pattern that an ARFF file declares, which is one of Java's, such as dd/MM/yyyy HH:mm."""

import re
from collections.abc import Callable
from datetime import datetime

import pyarrow as pa

from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
# By a run of one letter or, whatever the run's length, by that letter.
_CODES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f"},
    **{"a": "%p", "Z": "%z", "X": "%z", "%": "%%"},
}


def in_iso_form(cells: pa.Array, pattern: str, missing: list[str], place: Callable[[int], str]) -> pa.Array:
    python_pattern, coded = _in_python(pattern), cells.dictionary_encode()

    def rewritten(cell: str) -> str:
        try:
            moment = datetime.strptime(cell, python_pattern)
        except (ValueError, re.error):  # the second for a pattern that has a part twice
            if cell in missing:
                return cell
            raise InvalidInput(
                "not_a_date", f"{place(cells.index(cell).as_py())} is not a date like {show(pattern)}."
            ) from None
        return moment.isoformat().removesuffix("T00:00:00")

    return pa.array(map(rewritten, coded.dictionary.to_pylist()), cells.type).take(coded.indices)


def _in_python(pattern: str) -> str:
    def code(part: re.Match[str]) -> str:
        if part[1] is not None:
            return part[1].replace("%", "%%") or "'"
        if found := _CODES.get(part[0], _CODES.get(part[0][0])):
            return found
        raise InvalidInput(
            "bad_type", f"The date pattern {show(pattern)} has {show(part[0])}, which riskmin does not read."
        )

    # With no "a" to say which half of the day it is, "hh" is a common slip for "HH".
    codes = _PART.sub(code, pattern)
    return codes if "%p" in codes else codes.replace("%I", "%H")
