"""CSV and TSV.

`delimiters` finds what parts the cells, and `spaces` and `quotes` rewrite what is not standard CSV. Then
`layout` finds where the table starts, and `records` cuts it into cells.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from riskmin.service.data.formats.csv import extra_rows, plain_numbers, quotes, records, spaces
from riskmin.service.data.formats.csv.delimiters import find_delimiter
from riskmin.service.data.formats.csv.layout import CsvLayout, find_layout
from riskmin.service.data.formats.csv.sample import first_lines
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.errors import InvalidInput


def recognises(source: Source) -> bool:
    """CSV has no mark of its own. It is the fallback for text that no other format recognises."""
    return False


def pieces(source: Source) -> Iterator[RawTable]:
    first: CsvLayout | None = source.memo.get("layout")  # of the dataset's first file
    text, sample = source.text, first_lines(source.text, source.options.skip_rows or 0)
    delimiter = first.delimiter if first else find_delimiter(sample, source)
    if delimiter == " ":
        text = spaces.single_spaced(text, sample)
    text, warnings = quotes.standardised(text, sample, delimiter)
    layout = _layout_after(first, text, source) if first else find_layout(text, delimiter, source)
    source.memo.setdefault("layout", layout)
    yield from pieces_of(text, layout._replace(warnings=warnings + layout.warnings), source)


def pieces_of(text: Text, layout: CsvLayout, source: Source) -> Iterator[RawTable]:
    """Of standard CSV."""
    if layout.first_line >= text.line_count:
        message = "The file has a header but no rows. If that line is data, set `header`."
        raise InvalidInput("no_rows", message)
    plain = plain_numbers.find(text, layout, source)
    found = {"delimiter": layout.delimiter, "header": bool(layout.header), "skip_rows": layout.skipped}
    cut = partial(records.cut, text, layout, plain, source.piece_bytes)
    warnings = layout.warnings
    for count, piece in enumerate(map(extra_rows.without_header, cut())):
        if piece.share == 1:
            piece = extra_rows.without_totals(piece, islice(cut(), count))
        piece = extra_rows.without_dashes(piece, layout)
        if len(piece.lines):
            yield piece._replace(warnings=warnings + piece.warnings, found={**found, **piece.found})
            warnings = []


def _layout_after(first: CsvLayout, text: Text, source: Source) -> CsvLayout:
    """A later file without a header goes on where the one before it ended, so it has no title either."""
    if first.header:
        named = replace(source, options=replace(source.options, column_names=first.header))
        if (layout := find_layout(text, first.delimiter, named)).header:
            return layout
    only_rows = replace(source.options, header=False, skip_rows=source.options.skip_rows or 0)
    layout = find_layout(text, first.delimiter, replace(source, options=only_rows))
    if layout.width != first.width:
        message = f"It has {layout.width} columns, and earlier shards have {first.width}."
        raise InvalidInput("shards_differ", message)
    return layout._replace(header=first.header)
