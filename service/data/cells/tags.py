"""Cells that hold any number of tags: a list such as ["billing", "refund"], or billing|refund."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.levels import IN_SINGLE_QUOTES, without_single_quotes

SEPARATOR = "|"
_NONE = "[]"
_AS_A_READER_SPELLS = r'^\[("([^"\\]|\\.)*",?)+\]$'
_QUOTED = rf'{IN_SINGLE_QUOTES}|"[^"\\]*"'
# As pandas writes one into a CSV file. Python 3.11.2 gets a possessive group wrong, but not an atomic one.
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?>{_QUOTED})[\s,]*)+\]")


def are_mostly_lists(cells: pa.Array) -> bool:
    """Of strings. An empty list could be of anything."""
    others = len(cells) - cells.null_count - pc.equal(cells, _NONE).true_count
    return 2 * matches(cells, _AS_A_READER_SPELLS).sum() > others


def with_empty_lists(cells: pa.Array, written: pa.Array) -> pa.Array:
    """An empty cell has no tags, and is not missing: CSV has no other way to say so."""
    return pc.if_else(pc.equal(written, ""), pa.scalar(_NONE, cells.type), cells)


def split(cell: str) -> list[str] | None:
    """Its tags as it spells them. None for a list of anything but strings and whole numbers."""
    if cell.startswith("["):
        with suppress(ValueError):
            entries = from_json(cell)
            return list(map(str, entries)) if {str, int}.issuperset(map(type, entries)) else None
    if _PRINTED_LIST.fullmatch(cell):
        found = re.findall(_QUOTED, cell)
        return [each[1:-1] if each[0] == '"' else without_single_quotes(each) for each in found]
    return [tag for each in cell.split(SEPARATOR) if (tag := each.strip())]


def joined(tags: list[str]) -> str:
    """A cell from which `split` gives them back."""
    cell = SEPARATOR.join(tags)
    return cell if split(cell) == tags else to_json(tags).decode()
