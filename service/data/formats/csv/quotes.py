r"""Quotes that are not written as RFC 4180 has them, and their rewriting for pyarrow, which knows no others.

Spark and R write \" for a quote inside quotes. People put a space before the opening quote. And many programs
write TSV with no quoting, so that a quote is a character like any other, even at the start of a cell.
"""

import re
from collections.abc import Callable, Iterator
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.formats.files import Text
from riskmin.solvers.core.results import Notice

OFTEN_UNQUOTED = ("\t", "|")  # delimiters so rare in text that writers do without quoting

# What may stand between a cell's quotes, in a form that both `re` and Arrow take.
_DOUBLED = r'[^"]|""'
_ESCAPED = r'[^"\\]|\\[\s\S]'
_ONE_LINE = r'[^"\n]|""'
_ESCAPE = re.compile(rb'\\([\\"])')


def standardised(text: Text, delimiter: str) -> tuple[Text, list[Notice]]:
    """A file that is sound as RFC 4180 is left as it is. All of it is judged, since one cell may decide."""
    if not text.holds(b'"'):
        return text, []
    has_escapes = text.holds(b'\\"')
    has_spaces = delimiter != " " and text.holds(f'{delimiter} "'.encode())
    if not (has_escapes or has_spaces or delimiter in OFTEN_UNQUOTED):
        return text, []
    if _is_sound(text, delimiter, _ONE_LINE):
        return text, []
    if _is_sound(text, delimiter, _DOUBLED):
        if delimiter != "\t" or not _has_even_lines(text):
            return text, []
        message = (
            "Quotes seem to enclose line breaks, but every line has the same number of tabs. So each line "
            "was read as a row, and those quotes as text."
        )
        return _with_stray_quotes(text, delimiter), [Notice("stray_quotes", message)]
    if has_spaces and _is_sound(text, delimiter, _DOUBLED, after_spaces=True):
        return text.rewritten(_requoted(text, delimiter, _DOUBLED)), []
    if has_escapes and _is_sound(text, delimiter, _ESCAPED, after_spaces=True):
        return text.rewritten(_requoted(text, delimiter, _ESCAPED, _with_doubled_quotes)), []
    if delimiter in OFTEN_UNQUOTED:
        return _with_stray_quotes(text, delimiter), []
    return text.rewritten(_requoted(text, delimiter, _DOUBLED)) if has_spaces else text, []


def quoted(cell: bytes) -> bytes:
    return b'"' + cell.replace(b'"', b'""') + b'"'


def _is_sound(text: Text, delimiter: str, inside: str, after_spaces: bool = False) -> bool:
    """Whether each cell that opens a quote closes it at its end."""
    ends, spaces = cell_ends(delimiter), "" if delimiter == " " else " *"
    in_quotes = f'{spaces if after_spaces else ""}"(?:{inside})*"{spaces}'
    bare = f'{spaces}(?:[^" {ends}][^{ends}]*)?'
    offsets = pa.py_buffer(np.array([0, len(text.data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text.data)])
    return pc.match_substring_regex(whole, rf"\A(?:(?:{in_quotes}|{bare})[{ends}])*\z")[0].as_py()


def cell_ends(delimiter: str) -> str:
    """For a character class."""
    return rf"\x{ord(delimiter):02x}\n"


def _has_even_lines(text: Text) -> bool:
    """Whether all lines have the same number of tabs, but for blank lines and titles."""
    counts = dropwhile(lambda tabs: not tabs, (line.count(b"\t") for line in text.lines() if line != b"\n"))
    first = next(counts, 0)
    return first > 0 and all(count == first for count in counts)


def _with_doubled_quotes(cell: bytes) -> bytes:
    return quoted(_ESCAPE.sub(rb"\1", cell[1:-1])) if b"\\" in cell else cell


def _with_stray_quotes(text: Text, delimiter: str) -> Text:
    return text.rewritten(_requoted(text, delimiter, f'[^"{cell_ends(delimiter)}]|""', stray=quoted))


def _requoted(
    text: Text,
    delimiter: str,
    inside: str,
    sound: Callable[[bytes], bytes] = bytes,
    stray: Callable[[bytes], bytes] = bytes,
) -> Iterator[bytes]:
    """The text in pieces. A cell that opens a quote passes through `sound` if it closes it, else `stray`."""
    data, ends = text.data, cell_ends(delimiter)
    spaces = "" if delimiter == " " else " "
    cell = re.compile(rf'("(?:{inside})*+")(?:{spaces})*(?=[{ends}])|[^{ends}]*'.encode())
    done = 0
    while (start := data.find(b'"', done)) >= 0:
        before = data[done:start]
        trimmed = before.rstrip(spaces.encode())
        if trimmed.endswith((delimiter.encode(), b"\n")) or not (done or trimmed):
            found = cell.match(data, start)
            assert found  # the last choice matches anything
            yield trimmed + (sound(found[1]) if found[1] else stray(found[0]))
            done = found.end()
        else:
            yield before + b'"'
            done = start + 1
    yield data[done:]
