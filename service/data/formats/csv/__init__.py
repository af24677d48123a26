"""CSV and TSV.

`delimiters` finds what parts the cells, and `spaces`, `single_quotes` and `quotes` rewrite what is not
standard CSV. Then `layout` finds where the table starts, and `records` cuts it into cells.
"""

from dataclasses import replace

from riskmin.service.data.datasets.building.table import RawTable, missing_values, wanted_types
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats.csv import plain_numbers, quotes, records, single_quotes, spaces
from riskmin.service.data.formats.csv.delimiters import find_delimiter, given_delimiter
from riskmin.service.data.formats.csv.extra_rows import without_dashes, without_header, without_totals
from riskmin.service.data.formats.csv.layout import Layout, find_layout
from riskmin.service.data.formats.csv.plain_numbers import PlainNumbers
from riskmin.service.data.formats.csv.sample import first_lines
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.source import Source
from riskmin.service.data.options import Limits, ReadOptions


def recognises(source: Source) -> bool:
    """CSV has no mark of its own. It is the fallback for text that no other format recognises."""
    return False


def read(source: Source) -> RawTable:
    return from_text(source.text, source.options, source.limits, source.like)


def from_text(text: Text, options: ReadOptions, limits: Limits, like: TableDataset | None) -> RawTable:
    text, layout = laid_out(text, with_missing_of(like, options), limits, known_names(options, like))
    return _table(text, layout, plain_numbers_of(text, layout, options, like), options)


def laid_out(text: Text, options: ReadOptions, limits: Limits, known: list[str]) -> tuple[Text, Layout]:
    """The text as standard CSV, and where its table is."""
    sample = first_lines(text, options.skip_rows or 0)
    delimiter = given_delimiter(options) or find_delimiter(sample, known)
    if delimiter == " " and (cut := spaces.find_spacing(sample).cut):
        text = spaces.single_spaced(text, cut)
    text, warnings = quotes.standardised(single_quotes.standardised(text, sample, delimiter), delimiter)
    layout = find_layout(text, delimiter, options, limits, known)
    return text, layout._replace(warnings=warnings + layout.warnings)


def plain_numbers_of(
    text: Text, layout: Layout, options: ReadOptions, like: TableDataset | None
) -> PlainNumbers:
    names = options.column_names or layout.header or known_names(options, like)
    if options.types and not names:
        names = [f"column_{at + 1}" for at in range(layout.width)]
    types = wanted_types(options, named_as(like, [name.strip() for name in names]))
    not_numbers = {at for at, name in enumerate(names) if types.get(name.strip(), "number") != "number"}
    return plain_numbers.find(text, layout, options.decimal, missing_values(options, like), not_numbers)


def cells_as_text(text: Text, options: ReadOptions, limits: Limits, like: TableDataset | None) -> RawTable:
    """For standard CSV with commas, whose numbers the caller will read."""
    layout = find_layout(text, ",", with_missing_of(like, options), limits, known_names(options, like))
    return _table(text, layout, plain_numbers.NONE, options)


def known_names(options: ReadOptions, like: TableDataset | None) -> list[str]:
    return options.column_names or (like.cells.column_names if like else [])


def with_missing_of(like: TableDataset | None, options: ReadOptions) -> ReadOptions:
    """For the layout, so that a first row of such words is not taken for names or units."""
    return replace(options, missing_values=missing_values(options, like))


def _table(text: Text, layout: Layout, plain: PlainNumbers, options: ReadOptions) -> RawTable:
    rows = without_header(records.cut(records.body_of(text, layout), plain), layout.header)
    return as_table(without_totals(rows), layout, options)


def as_table(rows: records.Rows, layout: Layout, options: ReadOptions) -> RawTable:
    rows = without_dashes(rows, layout)
    found = {
        "delimiter": layout.delimiter,
        "header": layout.header is not None,
        "skip_rows": layout.skipped,
        "decimal": rows.decimal or options.decimal,
    }
    return RawTable(layout.header, rows.columns, rows.lines, layout.warnings + rows.warnings, found=found)
