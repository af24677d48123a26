"""CSV and TSV. `layout` finds where the table starts and how it is cut, and `records` cuts it into cells."""

from dataclasses import replace

from service.data.dataset import TableDataset
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers.csv import plain_numbers, records
from service.data.readers.csv.layout import find_layout
from service.data.readers.files import Text
from service.data.readers.source import Source
from service.data.readers.table import RawTable, missing_values, wanted_types
from service.errors import InvalidInput

TAB_SPELLINGS = ("\\t", "tab")


def recognises(source: Source) -> bool:
    """CSV has no mark of its own. It is the fallback for text that no other format recognises."""
    return False


def read(source: Source) -> RawTable:
    return from_text(source.text, source.options, source.limits, source.like)


def from_text(text: Text, options: ReadOptions, limits: Limits, like: TableDataset | None) -> RawTable:
    options = replace(options, delimiter=_delimiter(options.delimiter, options.format))
    if (options.skip_rows or 0) < 0:
        raise InvalidInput("bad_option", "skip_rows: give a number of lines, 0 or more.")
    known_names = options.column_names or (like.cells.column_names if like else [])
    layout = find_layout(text, options, limits, known_names)
    body = records.body_of(text, layout)

    names = options.column_names or layout.header or known_names
    if options.types and not names:
        names = [f"column_{at + 1}" for at in range(layout.width)]
    types = wanted_types(options, like)
    not_numbers = {at for at, name in enumerate(names) if types.get(name.strip(), "number") != "number"}
    plain = plain_numbers.find(text, layout, options.decimal, missing_values(options, like), not_numbers)

    rows = records.cut(body, plain)
    found = {
        "delimiter": layout.delimiter,
        "header": layout.header is not None,
        "skip_rows": layout.skipped,
        "decimal": rows.decimal or options.decimal,
    }
    return RawTable(layout.header, rows.columns, rows.lines, layout.warnings + rows.warnings, found=found)


def _delimiter(given: str | None, format_name: str | None) -> str | None:
    if given in TAB_SPELLINGS or (given is None and format_name == "tsv"):
        return "\t"
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InvalidInput("bad_option", f'delimiter: give one ASCII character or "tab", not {show(given)}.')
    return given
