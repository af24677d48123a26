r"""Quotes that are not written as RFC 4180 has them, and their rewriting for pyarrow, which knows no others.

Weka writes single quotes. Spark and R write \" for a quote inside quotes. People put a space before the
opening quote. And many programs write TSV with no quoting, so that a quote is a character like any other.
"""

import mmap
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.levels import IN_SINGLE_QUOTES, without_single_quotes
from riskmin.service.data.formats.csv.sample import SAMPLE_BYTES, SAMPLE_LINES, Row, evenness, rows_of
from riskmin.service.data.formats.files import Text
from riskmin.solvers.core.results import Notice

OFTEN_UNQUOTED = ("\t", "|")  # delimiters so rare in text that writers do without quoting

# Cells in double quotes. Possessive, or `re` would keep a state for each escape. Python 3.11.2 reads these.
_DOUBLED = r'"(?:[^"]+|"")*+"'
_ESCAPED = r'"(?:[^"\\]+|\\[\s\S])*+"'
_MARK = "\ue000"  # from Unicode's private area. It begins the cells of a sample that were in single quotes

Respelling = Callable[[bytes], bytes]


def standardised(text: Text, sample: list[str], delimiter: str) -> tuple[Text, list[Notice]]:
    """A file that is sound as RFC 4180 is left as it is. All of it is judged, since one cell may decide."""
    if _has_single_quotes(text, sample, delimiter):
        text = text.rewritten(_from_single_quotes(text.data, delimiter))
    if not text.holds(b'"'):
        return text, []
    has_escapes = text.holds(b'\\"')
    has_spaces = delimiter != " " and text.holds(f'{delimiter} "'.encode())
    if not (has_escapes or has_spaces or delimiter in OFTEN_UNQUOTED):
        return text, []

    def requoted(cell: str, sound: Respelling = bytes, unclosed: Respelling = bytes) -> Text:
        return text.rewritten(_requoted(text.data, delimiter, '"', cell, sound, unclosed))

    undivided = _DOUBLED.replace('[^"]', f'[^"{_cell_ends(delimiter)}]')
    if _is_sound(text, delimiter, _DOUBLED.replace('[^"]', r'[^"\n]')):
        return text, []
    if _is_sound(text, delimiter, _DOUBLED):
        if delimiter != "\t" or not _has_even_lines(text):
            return text, []
        message = (
            "Quotes seem to enclose line breaks, but every line has the same number of tabs. So each line "
            "was read as a row, and those quotes as text."
        )
        return requoted(undivided, unclosed=quoted), [Notice("stray_quotes", message)]
    if has_spaces and _is_sound(text, delimiter, _spaces(delimiter) + _DOUBLED):
        return requoted(_DOUBLED), []
    if has_escapes and _is_sound(text, delimiter, _spaces(delimiter) + _ESCAPED):
        return requoted(_ESCAPED, _unescaped), []
    if delimiter in OFTEN_UNQUOTED:
        return requoted(undivided, unclosed=quoted), []
    return requoted(_DOUBLED) if has_spaces else text, []


def quoted(cell: bytes) -> bytes:
    return b'"' + cell.replace(b'"', b'""') + b'"'


def single_quoted_rows(lines: list[str], delimiter: str) -> list[Row]:
    standard = b"".join(_from_single_quotes("".join(lines).encode(), delimiter, _MARK))
    return rows_of(_lines_of(standard), delimiter)


def _has_single_quotes(text: Text, sample: list[str], delimiter: str) -> bool:
    """They may be apostrophes, unless some column quotes each cell that holds a space or an apostrophe."""
    if not text.holds(b"'"):
        return False
    openings = (f"{before}'".encode() for before in ("\n", delimiter, f"{delimiter} "))
    places = [0] if text.data[:1] == b"'" else [at for at in map(text.find, openings) if at is not None]
    if not places:
        return False
    start = text.data.rfind(b"\n", 0, min(places) + 1) + 1
    if start >= len("".join(sample).encode()):  # the first quote lies below the sample
        end = text.data.find(b"\n", min(start + SAMPLE_BYTES, len(text.data) - 1)) + 1
        sample = sample + _lines_of(text.data[start:end])[:SAMPLE_LINES]
    width, share = evenness(rows := single_quoted_rows(sample, delimiter))
    if share < evenness(rows_of(sample, delimiter)).share:
        return False  # as where 'tis opens one cell, and dogs' ends the next
    first, *body = [row for row in rows if len(row) == width] or [[]]
    runs = [first, *zip(*body, strict=True)]
    tidy = [run for run in runs if all(cell.startswith(_MARK) or not re.search("[ ']", cell) for cell in run)]
    return any(cell.startswith(_MARK) and cell != _MARK for run in tidy for cell in run)  # '' may be a token


def _is_sound(text: Text, delimiter: str, in_quotes: str) -> bool:
    """Whether each cell that opens a quote closes it at its end."""
    ends, spaces = _cell_ends(delimiter), _spaces(delimiter)
    in_quotes = in_quotes.replace("*+", "*")  # Arrow never backtracks, and lacks this syntax
    cell = f'{in_quotes}{spaces}|{spaces}(?:[^" {ends}][^{ends}]*)?'
    offsets = pa.py_buffer(np.array([0, len(text.data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text.data)])
    return pc.match_substring_regex(whole, rf"\A(?:(?:{cell})[{ends}])*\z")[0].as_py()


def _has_even_lines(text: Text) -> bool:
    """Whether all lines have the same number of tabs, but for blank lines and titles."""
    counts = dropwhile(lambda tabs: not tabs, (line.count(b"\t") for line in text.lines() if line != b"\n"))
    first = next(counts, 0)
    return first > 0 and all(count == first for count in counts)


def _unescaped(cell: bytes) -> bytes:
    return quoted(re.sub(rb'\\([\\"])', rb"\1", cell[1:-1])) if b"\\" in cell else cell


def _from_single_quotes(data: bytes | mmap.mmap, delimiter: str, mark: str = "") -> Iterator[bytes]:
    def doubled(cell: bytes) -> bytes:
        return cell if cell[:1] == b'"' else quoted((mark + without_single_quotes(cell.decode())).encode())

    return _requoted(data, delimiter, "[\"']", f"{_DOUBLED}|{IN_SINGLE_QUOTES}", doubled, bytes)


def _requoted(
    data: bytes | mmap.mmap, delimiter: str, quote: str, cell: str, sound: Respelling, unclosed: Respelling
) -> Iterator[bytes]:
    """A cell that opens a `quote` passes through `sound` if it matches `cell`, else through `unclosed`."""
    ends, spaces = _cell_ends(delimiter), b"" if delimiter == " " else b" "
    next_quote = re.compile(quote.encode()).search
    cell_at = re.compile(f"({cell}){_spaces(delimiter)}(?=[{ends}])|[^{ends}]*".encode()).match
    done, starts = 0, (delimiter.encode(), b"\n")
    while opening := next_quote(data, done):
        before = data[done : opening.start()].rstrip(spaces)
        begins_cell = before.endswith(starts) or not (done or before)
        if begins_cell and (found := cell_at(data, opening.start())):
            yield before + (sound(found[1]) if found[1] else unclosed(found[0]))
            done = found.end()
        else:
            yield data[done : opening.end()]
            done = opening.end()
    yield data[done:]


def _cell_ends(delimiter: str) -> str:
    """For a character class."""
    return rf"\x{ord(delimiter):02x}\n"


def _spaces(delimiter: str) -> str:
    """The pattern of those that may stand around a cell."""
    return "" if delimiter == " " else " *"


def _lines_of(data: bytes) -> list[str]:
    return [line.decode() for line in data.splitlines(keepends=True)]
