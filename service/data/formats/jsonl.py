"""JSON Lines: one object a line, perhaps below comments or a title."""

import re
from collections.abc import Iterator
from itertools import islice, starmap

from riskmin.service.data.formats import objects
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_OBJECT_START = re.compile(rb'\s*\{\s*["}]')
_OBJECT = re.compile(rb'\s*\{\s*"[^"]*"\s*:[^\t]*\}\s*$')
_COMMENT = re.compile(rb"\s*(#|//|/\*)")
_MAX_TITLE_LINES = 100


def recognises(source: Source) -> bool:
    return bool(_OBJECT_START.match(source.text.data) or _title_lines(source))


def pieces(source: Source) -> Iterator[RawTable]:
    text, titles = source.text, _title_lines(source) if source.options.skip_rows is None else []
    skipped, warnings = source.options.skip_rows or len(titles), []
    if title := next(filter(None, titles), None):
        message = (
            f"The objects start on line {skipped + 1}. What stands above them was skipped as a title: "
            f"{show(title.decode())}. Set `skip_rows` if that is wrong."
        )
        warnings.append(Notice("title_skipped", message))

    def objects_of(block: bytes, first_line: int) -> objects.Objects:
        for number, line in enumerate(block.split(b"\n"), first_line):
            if number > skipped and line.strip():
                if not isinstance(value := objects.parse(line, number, source.limits), dict):
                    message = f"Line {number} is {show(value)}. Write one JSON object a line."
                    raise InvalidInput("bad_line", message)
                yield number, value

    if source.is_whole:
        yield objects.as_table(starmap(objects_of, text.blocks()), source.limits)._replace(warnings=warnings)
        return
    for block in filter(None, map(list, starmap(objects_of, text.blocks(source.piece_bytes)))):
        table = objects.as_table([block], source.limits)
        yield table._replace(warnings=warnings, share=table.lines[-1] / (text.line_count - 1))
        warnings = []


def _title_lines(source: Source) -> list[bytes]:
    """Those above the first object, unless one of them may be a damaged object."""
    lines: list[bytes] = []
    for line in islice(source.text.lines(), _MAX_TITLE_LINES):
        if _OBJECT.match(line):
            return lines
        if not _COMMENT.match(line) and re.search(rb"[{}]|^\s*\[", line):
            break
        lines.append(line.strip())
    return []
