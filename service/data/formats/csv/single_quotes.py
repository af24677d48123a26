"""Cells in single quotes, as Weka writes them. An apostrophe is the same character, so it takes evidence."""

import mmap
import re
from collections.abc import Iterator

from riskmin.service.data.cells.numbers import IN_SINGLE_QUOTES, without_single_quotes
from riskmin.service.data.formats.csv.quotes import cell_ends, quoted
from riskmin.service.data.formats.csv.sample import SAMPLE_BYTES, SAMPLE_LINES, fit_of, records_of
from riskmin.service.data.formats.files import Text

_MARK = "\ue000"  # from Unicode's private area. It begins the cells of a sample that were in single quotes


def marked(sample: list[str], delimiter: str) -> list[str]:
    """The lines with double quotes in place of single ones."""
    pieces = _doubled("".join(sample).encode(), delimiter, _MARK)
    return [line.decode() for line in b"".join(pieces).splitlines(keepends=True)]


def are_used(sample: list[str], delimiter: str) -> bool:
    """Whether some column quotes each cell that holds a space or an apostrophe, and quotes some text."""
    rows = [record.cells for record in records_of(marked(sample, delimiter), delimiter)]
    width, share = fit_of(rows)
    if share < fit_of(record.cells for record in records_of(sample, delimiter)).share:
        return False  # as where 'tis opens one cell, and dogs' ends the next
    first, *body = [row for row in rows if len(row) == width] or [[]]
    runs = [first, *zip(*body, strict=True)]
    tidy = [run for run in runs if all(cell.startswith(_MARK) or not re.search("[ ']", cell) for cell in run)]
    return any(cell.startswith(_MARK) and cell != _MARK for run in tidy for cell in run)  # '' may be a token


def standardised(text: Text, sample: list[str], delimiter: str) -> Text:
    if not text.holds(b"'"):
        return text
    openings = (f"{before}'".encode() for before in ("\n", delimiter, f"{delimiter} "))
    places = [0] if text.data[:1] == b"'" else [at for at in map(text.find, openings) if at is not None]
    if places and are_used(sample + _lines_beyond(sample, text, min(places)), delimiter):
        return text.rewritten(_doubled(text.data, delimiter))
    return text


def _lines_beyond(sample: list[str], text: Text, place: int) -> list[str]:
    """From the one that has the first quote, if the sample ends before that."""
    start = text.data.rfind(b"\n", 0, place + 1) + 1
    if start < sum(len(line.encode()) for line in sample):
        return []
    end = text.data.find(b"\n", min(start + SAMPLE_BYTES, len(text.data) - 1)) + 1
    return [line.decode() for line in text.data[start:end].splitlines(keepends=True)[:SAMPLE_LINES]]


def _doubled(data: bytes | mmap.mmap, delimiter: str, mark: str = "") -> Iterator[bytes]:
    ends, spaces = cell_ends(delimiter), "" if delimiter == " " else " *"
    at_start = rf"""(?=["'])(?:(?<![^{ends}])|(?<=[{ends}] ))"""
    cell = rf"""{at_start}(?:"(?:[^"]++|"")*+"|({IN_SINGLE_QUOTES}){spaces}(?=[{ends}]))"""
    done = 0
    for found in re.finditer(cell.encode(), data):
        if found[1]:
            yield data[done : found.start()] + quoted(
                (mark + without_single_quotes(found[1].decode())).encode()
            )
            done = found.end()
    yield data[done:]
