"""Which decimal mark a table uses, and which of its columns are numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import matches, number_pattern, parse_numbers
from service.data.dataset import require_numbers
from service.data.messages import show
from service.errors import InvalidInput
from solvers.results import Notice

_ZERO_PADDED = r"^0[0-9]+$"
_POINT_THEN_THREE = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
_WITH_UNIT = r"^[-+(]?\p{Sc} ?[-+]?[0-9][0-9., ]*\)?$|^[-+]?[0-9][0-9., ]*\pZ?(%|\p{Sc})$"


def find_decimal(columns: dict[str, pa.Array], lines: np.ndarray, given: str | None) -> str:
    """One mark for the whole table: that of the most cells which can be read in only one way."""
    if given is not None:
        if given not in (".", ","):
            raise InvalidInput("bad_option", f'decimal: give "." or ",", not {show(given)}.')
        return given
    if not any(pc.any(pc.match_substring(text, ",")).as_py() for text in columns.values()):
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
    if doubt and not (points or commas):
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


def infer_numbers(
    name: str, text: pa.Array, lines: np.ndarray, decimal: str, warnings: list[Notice]
) -> np.ndarray | None:
    """The column's numbers, or None for a category. A doubtful category draws a warning."""

    def warn(code: str, row: int, reason: str) -> None:
        place = f"Line {lines[row]}, column {show(name)}: {show(text[row].as_py())}"
        warnings.append(Notice(code, f"{place} {reason}"))

    values, strangers = parse_numbers(text, decimal)
    numbers = np.count_nonzero(~np.isnan(values))
    if not len(strangers):
        if np.isinf(values).any():
            return require_numbers(name, text, lines, decimal)  # refuses, naming the line
        if not numbers and text.null_count < len(text):
            return None  # only words such as "none", with no number beside them
        padded = matches(text, _ZERO_PADDED) if not (values % 1 > 0).any() else np.array(False)
        if not padded.any():
            return values
        reason = "has a leading zero, so the column was read as a category. Set `types` if it is numbers."
        warn("zero_padded", int(padded.argmax()), reason)
    elif numbers >= len(strangers):
        reason = (
            f"is not a number, though {numbers} of {numbers + len(strangers)} values are, so the column was "
            "read as a category. Correct the value, or list it in `missing_values`."
        )
        warn("mixed_column", strangers[0], reason)
    elif 2 * (has_unit := matches(text, _WITH_UNIT)).sum() > len(strangers):
        reason = "has a currency or percent sign, so the column was read as a category. Remove the signs."
        warn("number_with_unit", int(has_unit.argmax()), reason)
    elif (distinct := pc.count_distinct(text).as_py()) > max(20, len(text) // 2):
        message = (
            f"Column {show(name)} is a category with {distinct} values in {len(text)} rows. If it holds "
            "identifiers, dates or free text, list it in `ignore` when training."
        )
        warnings.append(Notice("many_levels", message))
    return None
