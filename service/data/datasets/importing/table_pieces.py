"""Cutting the files of a table into pieces of some rows each, whose columns are in the first file's order."""

from collections.abc import Iterator

import pyarrow as pa

from riskmin.service.data.datasets.building.files import PIECE_BYTES
from riskmin.service.data.datasets.building.table import RawTable
from riskmin.service.data.formats import BY_NAME, csv, parquet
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
        self._memo: dict = {}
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
        source.memo, source.piece_bytes, source.keeps_text = self._memo, PIECE_BYTES, self._keeps_text
        for raw in csv.pieces(source):
            kinds = {(raw.header or {at: at})[at]: each.type for at, each in enumerate(raw.columns)}
            if self._memo.setdefault("kinds", kinds) != kinds and self._memo["kinds"].keys() == kinds.keys():
                raise NeedsText
            yield raw, raw.share


def _check_width(width: int, earlier: int) -> None:
    if width != earlier:
        raise _differs(f"It has {width} columns, and earlier shards have {earlier}.")


def _differs(message: str) -> InvalidInput:
    return InvalidInput("shards_differ", message)
