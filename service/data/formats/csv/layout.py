"""Where a delimited file's table starts and how wide it is, judged from its first lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from riskmin.service.data.formats.csv.header import HeaderJudge, Verdict
from riskmin.service.data.formats.csv.sample import Record, first_lines, fit_of, is_number, records_of
from riskmin.service.data.formats.files import Text
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

MAX_TITLE_LINES = 30

_FRACTION = re.compile(r"-?\d*[.,]\d+$")
_RULE = re.compile(r"[-=:+]+$")


class Layout(NamedTuple):
    delimiter: str
    width: int
    header: list[str] | None
    skipped: int  # lines above the header, or else above the rows
    first_line: int  # of the rows, counting from 1
    first_cells: list[tuple[str, ...]]  # by column
    warnings: list[Notice]


def find_layout(
    text: Text, delimiter: str, options: ReadOptions, limits: Limits, known_names: Sequence[str]
) -> Layout:
    skipped = options.skip_rows or 0
    sample = first_lines(text, skipped)
    records = records_of(sample, delimiter, skipped)
    if not records:
        raise InvalidInput("no_rows", "The file has no rows" + (" after `skip_rows`." if skipped else "."))
    # R quotes all names. Its header may be taken for a title, or outvote a single row.
    is_quoted = all(sample[record.line - skipped - 1].startswith('"') for record in records[:2])
    is_from_r = is_quoted and _lacks_index_name(records[0], records[1:], len(records[-1].cells))
    width = fit_of(record.cells for record in records[is_from_r:]).width
    limits.check_columns(width)
    judge = HeaderJudge(records, width, options.missing_values or [], known_names)
    titles = 0 if options.skip_rows is not None or is_from_r else _count_titles(records, width, judge)
    first, *body = records[titles:]
    warnings = [_title_warning(records[0], first)] if titles else []

    # In "one, two" the comma is likelier to be part of a sentence than to follow a row's name.
    has_sentences = (
        delimiter not in " \t" and not is_quoted and any(f"{delimiter} " in each for each in sample)
    )
    names = first
    if not has_sentences and _lacks_index_name(first, body, width):
        names = first._replace(cells=["", *first.cells])
    elif first.cells[0] == "#" and len(first.cells) == width + 1:  # as numpy.savetxt writes it
        names = first._replace(cells=first.cells[1:])
    verdict = judge.verdict(names, body) if options.header is None else Verdict(options.header, False)
    if verdict.is_guess:
        warnings.append(_guess_warning(first, verdict.is_header))
    if not verdict.is_header:
        # Rows of empty cells may come first. Below a title they are only a gap.
        blank_lines = next(count for count, line in enumerate(sample) if line.strip(" \n"))
        start = first.line if titles else skipped + blank_lines + 1
        return Layout(delimiter, width, None, start - 1, start, _by_column([first, *body], width), warnings)
    start = (body.pop(0) if body and _is_rule(body[0]) else first).next_line
    header = _fit_header(names, body, width)
    if body and body[0].cells != header and (places := judge.units_in(body[0], body[1:])):
        warnings.append(_units_warning(body[0], places, header))
        start = body.pop(0).next_line
    return Layout(delimiter, width, header, first.line - 1, start, _by_column(body, width), warnings)


def _is_rule(record: Record) -> bool:
    """Whether it is the line that printed tables have under their header. A lone - is a missing value."""
    return all(_RULE.match(cell) for cell in record.cells if cell) and any(
        len(cell) > 2 for cell in record.cells
    )


def _by_column(records: list[Record], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(record.cells for record in records[:50] if len(record.cells) == width), strict=True))


def _count_titles(records: list[Record], width: int, judge: HeaderJudge) -> int:
    """Above a plain header any partial record or comment is a title; elsewhere, only a lone piece of text."""
    head = records[: MAX_TITLE_LINES + 1]
    for count, record in enumerate(head):
        if judge.knows(record) and len(record.cells) >= width - 1 and 2 * record.filled >= width:
            return count
        if len(record.cells) != width or 2 * record.filled <= width:
            continue
        below = records[count + 1 :]
        if below and _may_be_title(record, below[0]) and judge.is_plain_header(below[0], below[1:]):
            continue
        if judge.is_plain_header(record, below):
            return count
        if 2 * record.filled > width + 1 or record.filled == width:
            break
    for count, record in enumerate(head):
        lone = len(record.cells) == 1 < width or (record.filled == 1 and width > 2)
        if not (lone and record.cells[0]) or is_number(record.cells[0]):
            return count
    return 0


def _may_be_title(record: Record, below: Record) -> bool:
    """For one that is as wide as the table: a comment, or the names of groups of columns."""
    if record.cells[0].startswith(("# ", "//")):
        return True
    return sum(map(bool, record.cells[1:])) < sum(map(bool, below.cells[1:]))


def _lacks_index_name(header: Record, body: list[Record], width: int) -> bool:
    """R writes a name before each row, and nothing above those names."""
    rows = [row.cells for row in body if len(row.cells) == width]
    if len(header.cells) != width - 1 or not any(row[-1] for row in rows):
        return False
    row_names = {row[0] for row in rows}
    return len(row_names) == len(rows) and all(name and not _FRACTION.match(name) for name in row_names)


def _fit_header(header: Record, body: list[Record], width: int) -> list[str]:
    names = header.cells
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(cell for row in body for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names))  # the rows end in a delimiter
    if len(names) != width:
        raise InvalidInput(
            "ragged_row",
            f"Line {header.line}: the header has {len(names)} fields, and the rows have {width}. "
            "Correct it, or set `delimiter` or `skip_rows`.",
        )
    return names


def _title_warning(title: Record, first: Record) -> Notice:
    return Notice(
        "title_skipped",
        f"The table starts on line {first.line}. What stands above it was skipped as a title: "
        f"{show(next(filter(None, title.cells)))}. Set `skip_rows` if that is wrong.",
    )


def _units_warning(units: Record, places: list[int], header: list[str]) -> Notice:
    words, names = (show_all([cells[at] for at in places]) for cells in (units.cells, header))
    return Notice(
        "units_skipped",
        f"Line {units.line} was left out as a row of units: it has {words} above the numbers of {names}. "
        "If it is data, list those words in `missing_values`.",
    )


def _guess_warning(first: Record, is_header: bool) -> Notice:
    taken, other, setting = ("the header", "data", "false") if is_header else ("data", "the header", "true")
    return Notice(
        "header_guessed",
        f"Line {first.line} was taken for {taken}. If it is {other}, set `header` to {setting}.",
    )
