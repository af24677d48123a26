"""One JSON array of objects. They are parsed one by one, so that memory need not hold them all."""

import mmap
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from riskmin.service.data.formats import objects
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput

_COMMENTS = rb"(?:\s*+(?:#|//)[^\n]*+)*+\s*+"
_START = re.compile(_COMMENTS + rb"\[\s*+(?:[\[{]|\]\s*+\Z)")
_OPENING, _BETWEEN, _CLOSING = (
    re.compile(each) for each in (_COMMENTS + rb"\[\s*+", rb"\s*+(,\s*+)?", rb"\]\s*+")
)
_TO_NEXT_BRACE = re.compile(rb'(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+([{}])')
_PLACE = re.compile(r" at line (\d+) column \d+")
_BLOCK_BYTES = 2**20


def recognises(source: Source) -> bool:
    return bool(_START.match(source.text.data))


def pieces(source: Source) -> Iterator[RawTable]:
    data, limits = source.text.data, source.limits
    blocks = (
        ((line, _object(data[span], line, limits)) for span, line in spans)
        for _, spans in groupby(_spans(data), lambda each: each[0].start // _BLOCK_BYTES)
    )
    table = objects.as_table(blocks, limits)
    if (np.diff(table.lines) == 0).any():  # objects share a line, so only counting tells them apart
        table = table._replace(lines=np.arange(len(table.lines)) + 1)
    yield table


def _spans(data: mmap.mmap) -> Iterator[tuple[slice, int]]:
    """Where each object stands, and the line on which it begins."""
    line, counted = 1, 0

    def line_of(position: int) -> int:
        nonlocal line, counted
        line, counted = line + data[counted:position].count(b"\n"), position
        return line

    def unexpected(position: int, wanted: str) -> InvalidInput:
        found = data[position : position + 40].partition(b"\n")[0].decode(errors="ignore")
        place = f"Line {line_of(position)} has {show(found)}" if found else "The file is cut short"
        return InvalidInput("bad_line", f"{place} where {wanted} should be. Write one JSON array of objects.")

    if not (opening := _OPENING.match(data)):
        raise unexpected(0, "a [")
    at, has_more = opening.end(), True
    while has_more and data[at : at + 1] != b"]":
        if data[at : at + 1] != b"{":
            raise unexpected(at, "an object")
        span = slice(at, _end_of_object(data, at))
        yield span, line_of(at)
        between = _BETWEEN.match(data, span.stop)
        assert between  # it may be empty
        at, has_more = between.end(), bool(between[1])
    if not (closing := _CLOSING.match(data, at)):
        raise unexpected(at, "a comma or a ]")
    if closing.end() < len(data):
        raise unexpected(closing.end(), "the file's end")


def _end_of_object(data: mmap.mmap, at: int) -> int:
    """If it never ends, the file's end. The parser will say what is wrong."""
    depth = 0
    while depth <= objects.PARSER_NESTING:
        if not (found := _TO_NEXT_BRACE.match(data, at)):
            return len(data)
        at, depth = found.end(), depth + (1 if found[1] == b"{" else -1)
        if not depth:
            break
    return at


def _object(content: bytes, line: int, limits: Limits) -> dict[str, Any]:
    try:
        return objects.parse(content, line, limits)
    except ValueError as error:
        place = _PLACE.search(str(error))
        line += int(place[1]) - 1 if place else 0
        reason, start = _PLACE.sub("", str(error)), b" ".join(content[:200].split()).decode(errors="ignore")
        raise InvalidInput(
            "bad_line", f"Line {line} is not JSON: {reason}, in the object that begins {show(start)}."
        ) from None
