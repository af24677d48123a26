"""One JSON array of objects. They are parsed one by one, so that memory need not hold them all."""

import json
import mmap
import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from riskmin.service.data.formats import objects
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

_COMMENTS = rb"(?:\s*+(?:#|//)[^\n]*+)*+\s*+"
_START = re.compile(_COMMENTS + rb"\[\s*+(?:[\[{]|\]\s*+\Z)")
_OPENING, _COMMA, _CLOSING = map(re.compile, (_COMMENTS + rb"\[\s*", rb"\s*(,\s*)?", rb"\]\s*"))
_SCANNER = json.JSONDecoder(parse_float=len, parse_int=len)  # its values are not used
_BLOCK_BYTES = 2**20


def recognises(source: Source) -> bool:
    return bool(_START.match(source.text.data))


def pieces(source: Source) -> Iterator[RawTable]:
    data, limits = source.text.data, source.limits
    blocks = (
        ((line, objects.parse(data[span], line, limits, in_array=True)) for span, line in spans)
        for _, spans in groupby(_spans(data), lambda each: each[0].start // _BLOCK_BYTES)
    )
    table = objects.as_table(blocks, limits)
    share_lines = (np.diff(table.lines) == 0).any()  # then only counting tells the objects apart
    yield table._replace(lines=np.arange(len(table.lines)) + 1) if share_lines else table


def _spans(data: mmap.mmap) -> Iterator[tuple[slice, int]]:
    """Where each object stands, and the line on which it begins."""

    def unexpected(at: int, wanted: str) -> InvalidInput:
        found = data[at : at + 40].partition(b"\n")[0].decode(errors="ignore")
        number = line + data[counted:at].count(b"\n")
        place = f"Line {number} has {show(found)}" if found else "The file is cut short"
        return InvalidInput("bad_line", f"{place} where {wanted} should be. Write one JSON array of objects.")

    line, counted, length = 1, 0, 0
    if not (opening := _OPENING.match(data)):
        raise unexpected(0, "a [")
    at, has_more = opening.end(), True
    while has_more and data[at : at + 1] != b"]":
        if data[at : at + 1] != b"{":
            raise unexpected(at, "an object")
        line, counted, length = line + data[counted:at].count(b"\n"), at, _length(data, at, 2 * length + 256)
        yield slice(at, at + length), line
        comma = _COMMA.match(data, at + length)
        assert comma  # it may be empty
        at, has_more = comma.end(), bool(comma[1])
    if not (closing := _CLOSING.match(data, at)):
        raise unexpected(at, "a comma or a ]")
    if closing.end() < len(data):
        raise unexpected(closing.end(), "the file's end")


def _length(data: mmap.mmap, at: int, guess: int) -> int:
    """Of the object that begins there, in bytes. If it is unsound, enough for the parser to say why."""
    while True:
        try:
            return _SCANNER.raw_decode(data[at : at + guess].decode("latin-1"))[1]
        except RecursionError:
            return guess
        except json.JSONDecodeError as error:
            is_cut = error.pos > guess - 16 or error.msg.startswith("Unterminated")
            if not is_cut or at + guess >= len(data):
                return guess
        guess *= 4
