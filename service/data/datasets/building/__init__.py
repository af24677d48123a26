"""From an uploaded file to a dataset. Each format has a module here, and a line in `service.data.formats`."""

from dataclasses import fields, replace
from pathlib import Path

from riskmin.service.data.datasets.building.labels import read_labels
from riskmin.service.data.datasets.building.matrix import RawMatrix, build_matrix
from riskmin.service.data.datasets.building.table import build_table
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats import Format
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.recognition import find_format, reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput


def read(
    file: Path,
    labels: Path | None,
    filename: str,
    options: ReadOptions,
    limits: Limits,
    like: Dataset | None = None,
    variants: Path | None = None,
) -> Dataset:
    """`filename` is the name that the user gave the file; `like` lends its columns or its image shape."""
    with unpacked(file, limits) as path:
        source = Source(path, options, limits, filename, like if isinstance(like, TableDataset) else None)
        source.labels, source.variants = labels, variants
        source.like_shape = like.image_shape if like else None
        file_format = find_format(source)
        source.options = replace(options, format=file_format.name)
        refuse_misfits(file_format, options, labels is not None, like)
        if variants is not None and file_format.name != "plink":
            raise InvalidInput("bad_option", 'variants: this file is for the format "plink" alone.')
        raw = reader_of(file_format).read(source)
        if isinstance(raw, MatrixDataset):
            return raw
        if file_format.kind == "table":
            return build_table(raw, source.options, source.like, limits)
        return _matrix(raw, labels, source)


def refuse_misfits(file_format: Format, options: ReadOptions, has_labels: bool, like: Dataset | None) -> None:
    for option in fields(options):
        if getattr(options, option.name) and option.name not in ("format", "encoding", *file_format.options):
            raise InvalidInput(
                "bad_option", f"{option.name}: this option is not for the format {show(file_format.name)}."
            )
    if has_labels and file_format.kind == "table":
        raise InvalidInput(
            "bad_option", "labels: a table holds its labels in a column, which `target` names in training."
        )
    if like is not None and like.kind != file_format.kind:
        raise InvalidInput(
            "bad_option", f"like: that dataset is a {like.kind}, and this file is a {file_format.kind}."
        )


def _matrix(raw: RawMatrix, labels_file: Path | None, source: Source) -> MatrixDataset:
    labels = raw.labels
    if labels_file is not None:
        if labels is not None:
            raise InvalidInput("bad_option", "labels: the file holds its own labels, so send no second file.")
        labels = read_labels(labels_file, raw.values.shape[0], source.options.encoding, source.limits)
    return replace(build_matrix(raw, labels, source.limits), read_as={"format": source.options.format})
