"""Where a delimited file's table starts and how wide it is, judged from its first lines."""

import re
from typing import NamedTuple

from riskmin.service.data.formats.csv.header import HeaderJudge
from riskmin.service.data.formats.csv.sample import Row, evenness, first_lines, rows_by_lines
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_FRACTION = re.compile(r"-?\d*[.,]\d+$")
_RULE = re.compile(r"[-=:+]*$")  # that printed tables have under their header


class CsvLayout(NamedTuple):
    delimiter: str
    width: int
    header: Row | None
    skipped: int  # lines above the header, or else above the rows
    first_line: int  # of the rows, counting from 1
    first_cells: list[tuple[str, ...]]  # by column
    warnings: list[Notice]

    def names(self, source: Source) -> list[str]:
        """What the columns are likely to be called."""
        given = dict(enumerate(source.options.column_names or self.header or source.known_names))
        return [given.get(at, "").strip() or f"column_{at + 1}" for at in range(self.width)]


def find_layout(text: Text, delimiter: str, source: Source) -> CsvLayout:
    options, skipped = source.options, source.options.skip_rows or 0
    sample = first_lines(text, skipped)
    if not (by_lines := rows_by_lines(sample, delimiter)):
        raise InvalidInput("no_rows", "The file has no rows" + (" after `skip_rows`." if skipped else "."))
    spans, rows = list(by_lines), list(by_lines.values())
    # R quotes all names. Its header may be taken for a title, or outvote a single row.
    is_quoted = all(sample[span.start].startswith('"') for span in spans[:2])
    is_from_r = is_quoted and _lacks_index_name(rows[0], rows[1:], len(rows[-1]))
    width = evenness(rows[is_from_r:]).width
    source.limits.check_columns(width)
    judge, warnings = HeaderJudge(rows, width, source), []
    titles = 0 if options.skip_rows is not None or is_from_r else judge.count_titles(rows)
    (first, *body), line = rows[titles:], skipped + spans[titles].start + 1
    if titles:
        message = (
            f"The table starts on line {line}. What stands above it was skipped as a title: "
            f"{show(next(filter(None, rows[0])))}. Set `skip_rows` if that is wrong."
        )
        warnings.append(Notice("title_skipped", message))

    # In "one, two" the comma is likelier to be part of a sentence than to follow a row's name.
    has_sentences = delimiter not in " \t" and not is_quoted and f"{delimiter} " in "".join(sample)
    names = first
    if not has_sentences and _lacks_index_name(first, body, width):
        names = ["", *first]
    elif first[0] == "#" and len(first) == width + 1:  # as numpy.savetxt writes it
        names = first[1:]
    has_header, is_guess = judge.verdict(names, body) if options.header is None else (options.header, False)
    if is_guess:
        taken, other, to = ("the header", "data", "false") if has_header else ("data", "the header", "true")
        message = (
            f"Line {line} was taken for {taken}. If it is {other}, say so in the upload (`header` {to})."
        )
        warnings.append(Notice("header_guessed", message))
    if not has_header:
        if not titles:  # rows of empty cells may come first. Below a title they are only a gap
            line = skipped + next(number for number, each in enumerate(sample, 1) if each.strip(" \n"))
        return CsvLayout(delimiter, width, None, line - 1, line, _by_column([first, *body], width), warnings)

    if body and all(map(_RULE.match, body[0])) and max(map(len, body[0])) > 2:  # a lone - is missing
        del body[0]
    header = _fit_header(names, body, width, line)
    types = source.wanted_types(header)
    numbers = [at for at, name in enumerate(header[:width]) if types.get(name) == "number"]
    if body and body[0] != header and (places := judge.units_in(body[0], body[1:], numbers)):
        words, above = (show_all([cells[at] for at in places]) for cells in (body[0], header))
        message = (
            f"Line {skipped + spans[-len(body)].start + 1} was left out as a row of units: it has {words} "
            f"above the numbers of {above}. If it is data, list those words in `missing_values`."
        )
        warnings.append(Notice("units_skipped", message))
        del body[0]
    start = skipped + spans[-len(body) - 1].stop + 1
    return CsvLayout(delimiter, width, header, line - 1, start, _by_column(body, width), warnings)


def _by_column(rows: list[Row], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(row for row in rows[:50] if len(row) == width), strict=True))


def _lacks_index_name(header: Row, body: list[Row], width: int) -> bool:
    """R writes a name before each row, and nothing above those names."""
    rows = [row for row in body if len(row) == width]
    if len(header) != width - 1 or not any(row[-1] for row in rows):
        return False
    row_names = {row[0] for row in rows}
    return len(row_names) == len(rows) and all(name and not _FRACTION.match(name) for name in row_names)


def _fit_header(names: Row, body: list[Row], width: int, line: int) -> Row:
    """It, or else the rows, may end in delimiters."""
    if any(names[width:]) or (len(names) < width and any(any(row[len(names) :]) for row in body)):
        raise InvalidInput(
            "ragged_row",
            f"Line {line}: the header has {len(names)} fields, and the rows have {width}. "
            "Correct it, or set `delimiter` or `skip_rows`.",
        )
    return (names + [""] * width)[:width]
