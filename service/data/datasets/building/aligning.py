"""Giving the pieces of several files the same columns: the first file's, and then those of the partitions."""

from collections.abc import Iterator

import pyarrow as pa

from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.datasets.building.files import File, Files, Pieces, blaming, differs
from riskmin.service.data.formats.pieces import STRING, RawTable
from riskmin.service.data.messages import show, show_all


def aligned(files: Files, pieces: Pieces) -> Iterator[tuple[File, RawTable]]:
    """Each piece has the types that any piece so far has stated."""
    stated, width, names, words = dict[int, str](), 0, None, _partitions_of_words(files)
    for file, raw in pieces:
        if not width:
            names, width = raw.header, len(raw.columns)
        with blaming(file):
            order = _order(raw, names, width)
            for own, at in enumerate(order):
                if (kind := raw.stated.get(at)) and stated.setdefault(own, kind) != kind:
                    name = show(raw.header[at] if raw.header else at + 1)
                    raise differs(f"Column {name} is a {kind} here, and a {stated[own]} in earlier shards.")
        raw = _with_partition(
            raw._replace(header=names, columns=[raw.columns[at] for at in order]), file, files
        )
        strings = {at: STRING for at, name in enumerate(raw.header or ()) if raw.typed and name in words}
        yield file, raw._replace(stated=strings | stated)


def _order(raw: RawTable, names: list[str] | None, width: int) -> list[int]:
    """Where a piece has each of the first file's columns. One without a header goes by position."""
    if raw.header is None or names is None or raw.header == names:
        if len(raw.columns) != width:
            raise differs(f"It has {len(raw.columns)} columns, and earlier shards have {width}.")
        return list(range(width))
    places, known = {name: at for at, name in enumerate(raw.header)}, set(names)
    changes = {
        "lacks": [name for name in names if name not in places],
        "adds": [name for name in raw.header if name not in known],
    }
    if said := [f"{verb} {show_all(some)}" for verb, some in changes.items() if some]:
        raise differs(f"Its columns differ from those of earlier shards: it {' and '.join(said)}.")
    if not len(places) == len(raw.header) == len(names):
        raise differs("A column's name is repeated, and the header differs from that of earlier shards.")
    return [places[name] for name in names]


def _with_partition(raw: RawTable, file: File, files: Files) -> RawTable:
    """The columns that the file's folders name come last. Some programs write them into the file too."""
    values = {name: value or "" for name, value in file.partition if name not in (raw.header or ())}
    if not values:
        return raw
    header, like = raw.header, files.table_like
    if header is None:
        known = files.options.column_names or (like.cells.column_names if like else [])
        own = [name for name in known if name not in values]
        own = own or [f"column_{at + 1}" for at in range(len(raw.columns))]
        header = own if len(own) == len(raw.columns) else None
    added = [pa.repeat(pa.scalar(value, pa.large_string()), len(raw.lines)) for value in values.values()]
    return raw._replace(header=header and [*header, *values], columns=[*raw.columns, *added])


def _partitions_of_words(files: Files) -> set[str]:
    """They are strings, so that `country=NA` among others is read as the file's own column would be."""
    pairs = {(name, value) for file in files.files for name, value in file.partition if value}
    with_missing = {name for name, value in pairs if value in MISSING}
    return with_missing & {name for name, value in pairs if value not in MISSING and value[0].isalpha()}
