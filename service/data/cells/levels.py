"""Matching a label or category to known ones, across the spellings of JSON and of files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

Label = str | bool | int | float
Item = TypeVar("Item")

BOOLEANS = {"true": True, "false": False}
TRUTHS = {
    **dict.fromkeys(("true", "yes", "t", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "f", "n", "0", "0.0"), False),
}
# For a column of 0 and 1, which may code anything: F is as likely to be female.
DIGIT_TRUTHS = {word: truth for word, truth in TRUTHS.items() if word not in ("t", "f")}
IN_SINGLE_QUOTES = r"'(?:[^'\\\n]++|\\.|'')*'"  # Weka writes an apostrophe as \', and other programs as ''
_SPACING = re.compile(r"(?<=\d)([\s_])[\s_]*(?=\d)|[\s_]+")
_ESCAPE = re.compile(r"""\\[\\'"%]|''""")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
# A leading zero makes a code, not a number: "01" is not 1.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MOST_PARENTS = 200  # no JSON is parsed that nests deeper
_CLOCK = re.compile(r"(\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)")


def composed(text: str) -> str:
    """Unicode can write é as one character or as two. This is the same for both."""
    return unicodedata.normalize("NFC", text)


def without_single_quotes(cell: str) -> str:
    if not (cell.startswith("'") and re.fullmatch(IN_SINGLE_QUOTES, cell)):
        return cell
    return _ESCAPE.sub(lambda escape: escape[0][1], cell[1:-1])


def name_key(name: str) -> str:
    """Equal for two spellings of one column's name."""
    return without_single_quotes(composed(name).strip())


def plain(text: str) -> str:
    """Equal across letter case, width, spacing and typography. But `x 1 2` is not `x 12`."""
    return _SPACING.sub(
        lambda gap: " " if gap[1] else "",
        unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY),
    )


def respellings(given: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name for each given one that is spelled otherwise, where neither has a rival."""
    own, other = ({name_key(name): name for name in names} for names in (given, known))
    spare_given, spare_known = (
        _grouped((name for key, name in these.items() if key not in those), plain)
        for these, those in ((own, other), (other, own))
    )
    pairs = ((names, spare_known[key]) for key, names in spare_given.items())
    return {names[0]: fits[0] for names, fits in pairs if len(names) == len(fits) == 1}


def _grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def parents(name: str) -> list[str]:
    """The objects that a nested column may lie in: `a` and `a.b`, for `a.b.c`."""
    parts = name.split(".", _MOST_PARENTS)
    return [".".join(parts[:count]) for count in range(1, len(parts))]


def without_twins(spellings: list[str]) -> list[str]:
    """Of sorted spellings that differ only in composition, one: the composed, if it is among them."""
    if all(map(str.isascii, spellings)):
        return spellings
    kept: dict[str, str] = {}
    for spelling in spellings:
        key = composed(spelling)
        if key == spelling or key not in kept:
            kept[key] = spelling
    return [kept[key] for key in sorted(kept)]


def _meaning(value: Label, composes: bool) -> Label:
    """Equal for 1, 1.0 and "+1", and for true and "TRUE"; but true is not 1."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = without_single_quotes(value.strip())
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    if text.lower() in BOOLEANS:
        return text.lower()
    if not composes:
        return text
    if clock := _CLOCK.fullmatch(text):  # Parquet pads a time with zeros, as far as its unit goes
        return clock[1] + (clock[2] or "")
    return composed(text)


def alike(values: Sequence[Label]) -> list[Label]:
    """Those that differ from another only in letter case, width, spacing or a final full stop."""
    spellings = _grouped(values, lambda value: plain(str(value)).removesuffix("."))
    return [value for group in spellings.values() if len(group) > 1 for value in group]


class Levels:
    """Known values in a fixed order. For `composes`, see `Rules`."""

    def __init__(self, values: Sequence[Label], composes: bool = True) -> None:
        self.values, self._composes = values, composes

    def find(self, value: Label) -> int | None:
        """The position of `value`: by its exact text if that is known, else by its meaning."""
        position = None
        if isinstance(value, str):
            position = self._by_text.get(value, self._by_text.get(value.strip()))
        return self._by_meaning.get(_meaning(value, self._composes)) if position is None else position

    def fitting(self, value: Label) -> list[int]:
        """For a value that `find` does not know: those it may stand for in another case or spacing.

        Where all say yes or no, any way to say so fits. Beside a third value, 0 and 1 could be any codes.
        """
        key = plain(str(value))
        truths = DIGIT_TRUTHS if self._by_plain.keys() & {"0", "0.0"} else TRUTHS
        return self._by_plain.get(key) or self._by_truth.get(truths.get(key), [])

    def meant(self, value: Label) -> int | None:
        """The one that it is, or else the only one that fits."""
        fits = self.fitting(value) if (position := self.find(value)) is None else [position]
        return fits[0] if len(fits) == 1 else None

    @cached_property
    def _by_plain(self) -> dict[str, list[int]]:
        return _grouped(range(len(self.values)), lambda position: plain(str(self.values[position])))

    @cached_property
    def _by_truth(self) -> dict[bool | None, list[int]]:
        positions: dict[bool | None, list[int]] = defaultdict(list)
        for key, own in self._by_plain.items():
            positions[TRUTHS.get(key)] += own
        return {} if None in positions else positions

    @property
    def need_spelling(self) -> bool:
        """Whether two mean the same, as 1.1 and 1.10 do."""
        return len(self._by_meaning) < len(self.values)

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.values) if isinstance(value, str)}

    @cached_property
    def _by_meaning(self) -> dict[Label, int]:
        return {_meaning(value, self._composes): position for position, value in enumerate(self.values)}
