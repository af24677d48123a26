"""Dates as people write them, to days since 1970."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.numbers import ascii_digits

ORDERS = ("dmy", "mdy")

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_NAME = rf"(?P<m>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_CLEAR = [
    r"^(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
    r"^(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    r"^(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
    rf"^(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- /]{_NAME}[- /,]+{_YEAR}",
    rf"^{_NAME} (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{{4}})",
]
_BY_ORDER = {
    "dmy": rf"^(?P<d>\d\d?)[-/](?P<m>\d\d?)[-/]{_YEAR}",
    "mdy": rf"^(?P<m>\d\d?)[-/](?P<d>\d\d?)[-/]{_YEAR}",
}


class ParsedDates(NamedTuple):
    days: np.ndarray  # NaN where the cell is missing or no date
    order: str | None  # None if no cell needed one
    ambiguous: np.ndarray  # the rows that could be either of two dates


def parse(text: pa.Array, order: str | None) -> ParsedDates:
    """Without an `order`, 01/02/2024 is read in the one that suits more of the cells."""
    text = pc.ascii_lower(ascii_digits(text))
    clear, none = _days(text, _CLEAR), np.zeros(0, np.intp)
    if not matches(text, _BY_ORDER["dmy"] + _TIME).any():
        return ParsedDates(clear, None, none)
    by_order = {
        each: np.fmin(clear, _days(text, [_BY_ORDER[each]])) for each in ([order] if order else ORDERS)
    }
    unread = {each: np.isnan(days).sum() for each, days in by_order.items()}
    best = min(unread, key=unread.__getitem__)
    if order is None and unread["dmy"] == unread["mdy"]:
        differ = ~np.isclose(by_order["dmy"], by_order["mdy"], rtol=0, atol=0, equal_nan=True)
        return ParsedDates(by_order[best], None, np.flatnonzero(differ))
    return ParsedDates(by_order[best], best, none)


def in_clear(text: pa.Array, order: str) -> pa.Array:
    """A date such as 1/2/2024 becomes 01.02.2024 or 02.01.2024, which needs no order. Other cells stay."""
    day_and_month = r"0\1.0\2." if order == "dmy" else r"0\2.0\1."
    padded = pc.replace_substring_regex(ascii_digits(text), r"^(\d\d?)[-/](\d\d?)[-/]", day_and_month)
    return pc.replace_substring_regex(padded, r"^0?(\d\d)\.0?(\d\d)\.", r"\1.\2.")


def offsets(text: pa.Array) -> np.ndarray:
    """The minutes by which each date is written ahead of UTC."""
    ahead = np.zeros(len(text))
    if (rows := matches(text, ":.*[-+]")).any():
        ahead[rows] = _ahead(pc.extract_regex(pc.ascii_lower(ascii_digits(text.filter(rows))), _TIME))
    return ahead


def spelled(moments: np.ndarray, ahead: np.ndarray) -> list[str]:
    """Moments in UTC, each written at its offset in minutes, if it has one."""
    minutes = ahead.astype(np.int64)
    texts = np.datetime_as_string(moments + minutes.astype("m8[m]")).tolist()
    return [
        f"{text}{'-' if own < 0 else '+'}{abs(own) // 60:02}:{abs(own) % 60:02}" if own else text
        for text, own in zip(texts, minutes.tolist(), strict=True)
    ]


def _ahead(fields: pa.StructArray) -> np.ndarray:
    sign = np.where(matches(fields.field("sign"), "-"), -1, 1)
    return sign * (60 * _number(fields, "hours") + _number(fields, "minutes"))


def _number(fields: pa.StructArray, name: str) -> np.ndarray:
    return pc.utf8_lpad(fields.field(name), 1, "0").cast(pa.float64()).to_numpy()


def _days(text: pa.Array, patterns: list[str]) -> np.ndarray:
    days = np.full(len(text), np.nan)
    for pattern in patterns:
        if (rows := matches(text, pattern + _TIME)).any():
            days[rows] = _from_fields(pc.extract_regex(text.filter(rows), pattern + _TIME), _NAME in pattern)
    return days


def _from_fields(fields: pa.StructArray, named: bool) -> np.ndarray:
    number, ahead = partial(_number, fields), _ahead(fields)

    def holds(name: str, value: str) -> np.ndarray:
        return matches(fields.field(name), value)

    year, day, hour, minute, second = map(number, ("y", "d", "hour", "minute", "second"))
    year = np.where(holds("y", "^..$"), year + np.where(year < 69, 2000, 1900), year)
    month = pc.index_in(fields.field("m"), pa.array(_MONTHS)).to_numpy() + 1 if named else number("m")
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    first, following = (each.astype("M8[D]").astype(np.float64) for each in (months, months + 1))
    sound = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    sound &= (hour <= np.where(holds("half", "m"), 12, 24)) & (minute < 60) & (second < 61)
    hour = np.where(holds("half", "m"), hour % 12 + 12 * holds("half", "p"), hour)
    return np.where(sound, first + day - 1 + (60 * (60 * hour + minute - ahead) + second) / 86400, np.nan)
