"""Matching a label or category to known ones, across the spellings of JSON and of files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

Label = str | bool | int | float

BOOLEANS = {"true": True, "false": False}
# A leading zero makes a code, not a number: "01" is not 1.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _meaning(value: Label) -> Label:
    """Equal for 1, 1.0 and "+1", and for true and "TRUE"; but true is not 1."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return text.lower() if text.lower() in BOOLEANS else text


def alike(values: Sequence[Label]) -> list[Label]:
    """Those that differ from another only in letter case or spacing."""
    spellings = defaultdict(list)
    for value in values:
        spellings["".join(str(value).casefold().split())].append(value)
    return [value for group in spellings.values() if len(group) > 1 for value in group]


class Levels:
    """Known values in a fixed order."""

    def __init__(self, values: Sequence[Label]) -> None:
        self.values = values

    def find(self, value: Label) -> int | None:
        """The position of `value`: by its exact text if that is known, else by its meaning."""
        position = None
        if isinstance(value, str):
            position = self._by_text.get(value, self._by_text.get(value.strip()))
        return self._by_meaning.get(_meaning(value)) if position is None else position

    @property
    def need_spelling(self) -> bool:
        """Whether two mean the same, as 1.1 and 1.10 do."""
        return len(self._by_meaning) < len(self.values)

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.values) if isinstance(value, str)}

    @cached_property
    def _by_meaning(self) -> dict[Label, int]:
        return {_meaning(value): position for position, value in enumerate(self.values)}
