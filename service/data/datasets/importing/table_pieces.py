"""Cutting the files of a table into pieces of some rows each, whose columns are in the first file's order."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from riskmin.service.data.datasets.building.files import PIECE_BYTES
from riskmin.service.data.datasets.building.table import RawTable
from riskmin.service.data.formats import BY_NAME, csv, parquet
from riskmin.service.data.formats.csv import plain_numbers
from riskmin.service.data.formats.csv.layout import Layout
from riskmin.service.data.formats.csv.pieces import rows_in_pieces
from riskmin.service.data.formats.csv.plain_numbers import PlainNumbers
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.recognition import reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput

Pieces = Iterator[tuple[RawTable, float]]  # each with the share of the file that has been read


class NeedsText(Exception):
    """Columns of CSV that began as plain numbers do not stay so. Start again, and keep every cell's text."""


class TableCutter:
    """It holds later files to what the first one showed."""

    def __init__(self, keeps_text: bool) -> None:
        self._keeps_text = keeps_text
        self._first: RawTable | None = None  # without its rows
        self._header: list[str] | None = None  # of CSV. It may be all that its file holds
        self._plain = plain_numbers.NONE
        self._knows_padding = False  # whether `_plain` allows for cells such as 007
        self.stated: dict[int, str] = {}

    def __call__(self, source: Source) -> Pieces:
        file_format = BY_NAME[str(source.options.format)]
        if file_format.module == "csv":
            pieces = self._of_csv(source)
        elif file_format.name == "parquet":
            pieces = parquet.in_pieces(source, PIECE_BYTES)
        else:
            source.limits.check_unpacked(source.path.stat().st_size)
            pieces = iter([(reader_of(file_format).read(source), 1.0)])
        for raw, share in pieces:
            if self._first is None:
                self._first = raw._replace(columns=[pa.nulls(0) for _ in raw.columns])
            order = self._order(raw.header, len(raw.columns))
            for own, at in enumerate(order):
                if (kind := raw.stated.get(at)) and self.stated.setdefault(own, kind) != kind:
                    name = show(raw.header[at] if raw.header else at + 1)
                    raise _differs(
                        f"Column {name} is a {kind} here, and a {self.stated[own]} in earlier shards."
                    )
            yield raw._replace(columns=[raw.columns[at] for at in order]), share

    def _order(self, header: list[str] | None, width: int) -> list[int]:
        """Where a file has each of the first file's columns. One without a header goes by position."""
        if self._first is None:
            return list(range(width))
        names = self._first.header
        if header is None or names is None or header == names:
            _check_width(width, len(self._first.columns))
            return list(range(width))
        places, known = {name: at for at, name in enumerate(header)}, set(names)
        lacking, extra = [each for each in names if each not in places], [n for n in header if n not in known]
        if lacking or extra:
            faults = [
                f"{verb} {show_all(some)}" for verb, some in [("lacks", lacking), ("adds", extra)] if some
            ]
            raise _differs(f"Its columns differ from those of earlier shards: it {' and '.join(faults)}.")
        if not len(places) == len(header) == len(names):
            raise _differs("A column's name is repeated, and the header differs from that of earlier shards.")
        return [places[name] for name in names]

    def _of_csv(self, source: Source) -> Pieces:
        options, first = source.options, self._first
        text, layout = self._laid_out(source)
        if first is None and not self._keeps_text:
            self._plain = csv.plain_numbers_of(text, layout, options, source.like)
        plain = self._plain_in(layout)
        if plain.columns:
            is_padded = plain_numbers.has_padded_cell(text, layout.delimiter)
            if first is None:
                self._knows_padding = is_padded
            elif is_padded and not self._knows_padding:
                raise NeedsText
        warnings = layout.warnings
        for rows, share in rows_in_pieces(text, layout, plain, PIECE_BYTES):
            if any(rows.columns[at].type != "double" for at in plain.columns):
                raise NeedsText
            yield csv.as_table(rows, layout._replace(warnings=warnings), options), share
            warnings = []

    def _laid_out(self, source: Source) -> tuple[Text, Layout]:
        """A later shard without a header goes on where the one before it ended, so it has no title either."""
        options, first = csv.with_missing_of(source.like, source.options), self._first
        known = self._header or csv.known_names(options, source.like)
        if first is not None:
            options = replace(options, delimiter=first.found["delimiter"])
        only_rows = replace(options, header=False, skip_rows=options.skip_rows or 0)
        if first is not None and first.header is None:
            options = only_rows
        text, layout = csv.laid_out(source.text, options, source.limits, known)
        if layout.header is None and self._header:
            if layout.skipped != only_rows.skip_rows:
                text, layout = csv.laid_out(source.text, only_rows, source.limits, known)
            _check_width(layout.width, len(self._header))
            layout = layout._replace(header=self._header)
        if first is None:
            self._header = layout.header
        return text, layout

    def _plain_in(self, layout: Layout) -> PlainNumbers:
        order = self._order(layout.header, layout.width)
        return self._plain._replace(columns=[order[at] for at in self._plain.columns])


def _check_width(width: int, earlier: int) -> None:
    if width != earlier:
        raise _differs(f"It has {width} columns, and earlier shards have {earlier}.")


def _differs(message: str) -> InvalidInput:
    return InvalidInput("shards_differ", message)
