"""Numbers that are written with a unit or as accountants write them: $1,200.50, 12,5 % or (35)."""

import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.cells.numbers import ascii_digits, number_pattern, parse_numbers, spell
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

PERCENT = "%"

# Only common codes that are no words, since TOP 10 and SKU 12 are not money.
_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW MXN MYR "
    "NGN NOK NZD PKR PLN RMB RON RUB SAR SEK SGD THB TWD UAH USD VND ZAR"
)
_SAME_UNIT = {"EUR": "€", "GBP": "£", "INR": "₹", "kr.": "kr", "Rs.": "Rs", "\u066a": PERCENT}
_SIGNS = rf"[\p{{Sc}}%\x{{ff05}}\x{{66a}}円元]|kr\.?|Rs\.?|zł|Kč|{'|'.join(_CODES.split())}"
_UNIT = rf"(?P<unit>[A-Z]{{1,2}}\$|{_SIGNS})"
_GAP, _DASH = r"\p{Zs}*", r"[-\x{2212}\x{2013}\x{2014}]"
_UNIT_FIRST = rf"^(?P<before>[+(]?|{_DASH}){_GAP}{_UNIT}{_GAP}(?P<after>[^\pL]+)$"
_UNIT_LAST = rf"^(?P<before>[^\pL]+?){_GAP}{_UNIT}{_GAP}(?P<after>\)?)$"
_IN_BRACKETS = rf"^\({_GAP}([0-9.,].*?){_GAP}\)$"
# What is left of a cell beside its unit, and the number that it stands for.
_DASH_REWRITES = (
    (rf"^{_DASH}$", "0"),  # a spreadsheet's accounting format shows 0 as a dash
    (rf"^{_DASH}{_GAP}", "-"),
    (rf"([0-9])[.,]{_DASH}+$", r"\1"),  # 5,- is a whole amount
    (rf"^([0-9].*){_DASH}$", r"-\1"),
)
# Either mark would give a number, but nobody means the other by $1,200 or 3.125%.
_SURELY_A_POINT = r"^[^0-9]*[$£¥₹].*,|\..*%"
_SAMPLE, _LONGEST = 200, 60


class Notation(NamedTuple):
    """How a column's amounts are written. It is stored."""

    unit: str = ""  # none, if they only have brackets
    decimal: str | None = None  # None if nothing has told
    is_shown: bool = False  # by its own cells or by the user, and not just likely

    def beside(self, decimal: str) -> "Notation":
        """In a table with this mark, which serves where the column has no unit or has shown no mark."""
        return self._replace(decimal=(self.unit and self.decimal) or decimal)


class Amounts(NamedTuple):
    text: pa.Array
    plain: pa.Array  # the text without units
    values: np.ndarray  # NaN where the cell is missing or no amount
    unparsed: np.ndarray  # the rows whose cell is neither
    units: np.ndarray  # by row: "" for none
    notation: Notation  # with the first unit that occurs
    guessed: np.ndarray  # the rows whose decimal mark is a mere guess

    def disagreement(self) -> tuple[int, str] | None:
        """The first row whose unit is not the column's, and how it differs.

        A bare 12 is fine beside $5. Beside 5% it could be 12% or 1200%.
        """
        unit, is_bare = self.notation.unit, self.units == ""
        differs = np.where(is_bare, (unit == PERCENT) & (np.abs(self.values) > 0), self.units != unit)
        if not differs.any():
            return None
        row = int(differs.argmax())
        own = "has no unit" if is_bare[row] else f"is in {show(self.units[row])}"
        return row, f"{own}, though other values are in {show(unit)}"

    def check_numbers(self, place: Callable[[int], str]) -> None:
        for row in np.r_[self.unparsed, np.flatnonzero(np.isinf(self.values))][:1]:
            reason = "is not a finite number. Correct it, or list it in `missing_values`"
            raise self._refusal("not_a_number", place, row, reason)

    def check_agreement(self, place: Callable[[int], str]) -> None:
        if found := self.disagreement():
            raise self._refusal("wrong_unit", place, found[0], f"{found[1]}. Write them all in one unit")

    def doubts(self, place: Callable[[int], str]) -> list[Notice]:
        other = "," if self.notation.decimal == "." else "."
        return [
            Notice(
                "ambiguous_decimal",
                f"{place(row)}: {show(self.text[row].as_py())} was read as {self.values[row]:g}. If that is "
                f"wrong, upload the file with the `decimal` {show(other)}.",
            )
            for row in self.guessed[:1]
        ]

    def _refusal(self, code: str, place: Callable[[int], str], row: int, reason: str) -> InvalidInput:
        return InvalidInput(code, f"{place(row)}: {show(self.text[row].as_py())} {reason}.")


def read(text: pa.Array, expected: Notation, insists: bool = False) -> Amounts:
    """Read trimmed cells. Unless it `insists`, the `expected` decimal mark yields to one that they show."""
    plain, units = without_units(text)
    shown = None if insists and expected.decimal else _shown_mark(plain)
    decimal, guessed = shown or expected.decimal, np.zeros(0, np.intp)
    if decimal is None and len(marked := np.flatnonzero(matches(plain, "[.,]"))):
        if matches(text, _SURELY_A_POINT)[marked].all():
            decimal = "."
        else:  # money seldom has three decimals, and a percentage seldom has thousands
            has_comma = "," in plain[marked[0]].as_py()
            decimal, guessed = "," if has_comma == (units[marked[0]] == PERCENT) else ".", marked
    # By its exponent, 12.3% becomes the very float that 0.123 gives. Dividing would round again.
    exponents = pa.array(np.where(units == PERCENT, "e-2", ""), plain.type)
    scaled = pc.binary_join_element_wise(plain, exponents, pa.scalar("", plain.type))
    values = parse_numbers(scaled, decimal or ".").values
    unparsed = np.flatnonzero(np.isnan(values) & ~is_placeholder(text))
    units[np.isnan(values)] = ""
    notation = Notation(str(units[(units != "").argmax()]), decimal, bool(shown) or expected.is_shown)
    return Amounts(text, plain, values, unparsed, units, notation, guessed)


def spelled(values: np.ndarray, notation: Notation) -> pa.Array:
    """Cells from which `read` gives these very floats. Null for NaN."""
    text = spell(pa.array(values))
    if unit := notation.unit:  # an amount has no exponent
        coded, shift = text.dictionary_encode(), 2 * (unit == PERCENT)
        distinct = [f"{Decimal(each).scaleb(shift):f}{unit}" for each in coded.dictionary.to_pylist()]
        text = pa.array(distinct, text.type).take(coded.indices)
    return pc.replace_substring(text, ".", notation.decimal or ".")


def without_units(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each amount as a plain number would be written, and each cell's unit. Other cells stay."""
    text = ascii_digits(text)
    first = pc.extract_regex(text, _UNIT_FIRST)
    last = pc.extract_regex(pc.if_else(first.is_null(), text, None), _UNIT_LAST)
    before, unit, after = (
        pc.coalesce(pc.struct_field(first, group), pc.struct_field(last, group))
        for group in ("before", "unit", "after")
    )
    plain = pc.binary_join_element_wise(before, after, pa.scalar("", text.type))
    for pattern, replacement in _DASH_REWRITES if matches(plain, _DASH).any() else ():
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    plain = pc.replace_substring_regex(pc.coalesce(plain, text), _IN_BRACKETS, r"-\1")
    coded = unit.fill_null("").dictionary_encode()
    units = (unicodedata.normalize("NFKC", each) for each in coded.dictionary.to_pylist())
    return plain, np.array([_SAME_UNIT.get(each, each) for each in units], str)[coded.indices.to_numpy()]


def are_amounts(text: pa.Array) -> np.ndarray:
    """Whether each cell has digits with a unit or in brackets, or is an accountant's 0."""
    found = pc.less(pc.binary_length(text), _LONGEST).fill_null(False).to_numpy(zero_copy_only=False)
    found[found] = matches(text.filter(found), rf"{_SIGNS}|^\(")  # far quicker than what follows
    if found.any():
        some = text.filter(found)
        plain, _ = without_units(some)
        is_changed = pc.not_equal(plain, some).to_numpy(zero_copy_only=False)
        found[found] = is_changed & matches(plain, r"^[-+]?[.,]?[0-9][0-9.,'\x{2019}\p{Zs}]*$")
    return found


def mark_shown_by(columns: Iterable[pa.Array]) -> str | None:
    """The decimal mark of the amounts in these columns' first rows, if they show one."""
    sample = pa.concat_arrays([pa.nulls(0, pa.large_string()), *(text[:_SAMPLE] for text in columns)])
    sample = sample.filter(matches(sample, "[0-9][.,][0-9]"))
    sample = sample.filter(are_amounts(sample)) if len(sample) else sample
    return _shown_mark(without_units(sample)[0]) if len(sample) else None


def _shown_mark(plain: pa.Array) -> str | None:
    lead = matches(plain, number_pattern(".")).sum() - matches(plain, number_pattern(",")).sum()
    return "." if lead > 0 else "," if lead < 0 else None
