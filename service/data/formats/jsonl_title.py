"""Comments and titles above the first object of a JSON Lines file."""

import re
from itertools import islice

from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice

_MAX_LINES = 100
_COMMENT = re.compile(rb"\s*(#|//|/\*)")
_OBJECT = re.compile(rb'\s*\{\s*"[^"]*"\s*:[^\t]*\}\s*$')


def title_lines(source: Source) -> tuple[int, list[Notice]]:
    """How many lines to skip: those above the first object, unless one of them may be a damaged object."""
    if source.options.skip_rows is not None:
        return source.options.skip_rows, []
    count = lines_above_objects(source)
    titles = [line.strip() for line in islice(source.text.lines(), count or 0) if line.strip()]
    if not count or not titles:
        return 0, []
    message = (
        f"The objects start on line {count + 1}. What stands above them was skipped as a title: "
        f"{show(titles[0].decode())}. Set `skip_rows` if that is wrong."
    )
    return count, [Notice("title_skipped", message)]


def lines_above_objects(source: Source) -> int | None:
    """None if the file does not look like objects under a title."""
    for count, line in enumerate(islice(source.text.lines(), _MAX_LINES)):
        if _OBJECT.match(line):
            return count
        if not _COMMENT.match(line) and re.search(rb"[{}]|^\s*\[", line):
            break
    return None
