"""Cells in single quotes, as Weka writes them. An apostrophe is the same character, so it takes evidence."""

import mmap
import re
from collections.abc import Iterator

from service.data.cells import IN_SINGLE_QUOTES, without_single_quotes
from service.data.readers.csv.quotes import cell_ends, quoted
from service.data.readers.csv.sample import fit_of, records_of
from service.data.readers.files import Text

_MARK = "\ue000"  # from Unicode's private area. It begins the cells of a sample that were in single quotes


def marked(sample: list[str], delimiter: str) -> list[str]:
    """The lines with double quotes in place of single ones."""
    pieces = _doubled("".join(sample).encode(), delimiter, _MARK)
    return [line.decode() for line in b"".join(pieces).splitlines(keepends=True)]


def are_used(sample: list[str], delimiter: str) -> bool:
    """Whether some column quotes each cell that holds a space or an apostrophe, or else no cell holds one."""
    rows = [record.cells for record in records_of(marked(sample, delimiter), delimiter)]
    width, share = fit_of(rows)
    if share < fit_of(record.cells for record in records_of(sample, delimiter)).share:
        return False  # as where 'tis opens one cell, and dogs' ends the next
    first, *body = [row for row in rows if len(row) == width] or [[]]
    runs = [first, *zip(*body, strict=True)]
    tidy = [run for run in runs if all(cell.startswith(_MARK) or not re.search("[ ']", cell) for cell in run)]
    return len(tidy) == len(runs) or any(cell.startswith(_MARK) for run in tidy for cell in run)


def standardised(text: Text, sample: list[str], delimiter: str) -> Text:
    if not text.holds(b"'"):
        return text
    openings = (f"{before}'".encode() for before in ("\n", delimiter, f"{delimiter} "))
    if (text.data[:1] == b"'" or any(map(text.holds, openings))) and are_used(sample, delimiter):
        return text.rewritten(_doubled(text.data, delimiter))
    return text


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
