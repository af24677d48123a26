"""JSON Lines: one object a line."""

import re
from collections.abc import Iterator
from typing import Any

from riskmin.service.data.formats import objects
from riskmin.service.data.formats.jsonl_title import lines_above_objects, title_lines
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput

_OBJECT_START = re.compile(rb'\s*\{\s*["}]')


def recognises(source: Source) -> bool:
    return bool(_OBJECT_START.match(source.text.data) or lines_above_objects(source))


def pieces(source: Source) -> Iterator[RawTable]:
    (skip_rows, warnings), limits = title_lines(source), source.limits

    def objects_of(block: bytes, first_line: int) -> objects.Block:
        for number, line in enumerate(block.split(b"\n"), first_line):
            if number > skip_rows and line.strip():
                yield number, _object(line, number, limits)

    table = objects.as_table((objects_of(*block) for block in source.text.blocks()), limits)
    yield table._replace(warnings=warnings)


def _object(line: bytes, number: int, limits: Limits) -> dict[str, Any]:
    try:
        record = objects.parse(line, number, limits)
    except ValueError as error:
        reason = str(error).replace("line 1 ", "")
        raise InvalidInput(
            "bad_line", f"Line {number} is not JSON: {reason}. Write one object a line."
        ) from None
    if not isinstance(record, dict):
        raise InvalidInput("bad_line", f"Line {number} is {show(record)}. Write one JSON object a line.")
    return record
