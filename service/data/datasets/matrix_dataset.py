"""A matrix with its labels, as read and stored. Genotypes are a kind of matrix."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.cells.rules import Rules
from riskmin.service.data.datasets.table_dataset import MANIFEST, Column, Keeping
from riskmin.service.data.formats.picture_files import PictureFiles
from riskmin.service.data.formats.pieces import UNLABELLED, ImageShape
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.matrices import Features
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.genotypes import Genotypes

_STORED = ("kind", "width", "labels", "sparse_format", "warnings", "read_as", "rules", "image_shape", "files")


@dataclass(frozen=True, eq=False)
class MatrixDataset(Keeping):
    kind: ClassVar[Literal["matrix"]] = "matrix"

    values: Features
    labels: np.ndarray | None
    sparse_format: bool  # the file lists only non-zeros, so its width need not be a model's
    warnings: list[Notice]
    read_as: dict[str, Any] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    first_row: int = 0  # in its file, if it is only a part of that
    image_shape: ImageShape | None = None
    files: np.ndarray | None = None  # the name of each row's picture, if they came in a zip
    pictures: PictureFiles | None = None  # likewise, unless an earlier release stored it
    lines: np.ndarray | None = None  # each row's, if they came in one LIBSVM file
    unlabelled: np.ndarray | None = None  # by row, if some came from a log. Their `labels` mean nothing
    log_ids: np.ndarray | None = None  # likewise: the hash of a logged row's id, and 0 for any other row

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def float_bytes(self) -> int:
        return 8 * self.values.size

    @property
    def columns(self) -> list[Column]:
        return []

    @property
    def labelled(self) -> np.ndarray:
        """By row. One without a label has weight 0."""
        return np.ones(self.rows, bool) if self.unlabelled is None else ~self.unlabelled

    def of_rows(self, rows: np.ndarray) -> "MatrixDataset":
        """Only to be encoded: it has no labels."""
        pictures = self.pictures and self.pictures._replace(spans=self.pictures.spans[rows])
        return replace(self, values=self.values[rows], labels=None, unlabelled=None, pictures=pictures)

    def place(self, row: int) -> str:
        return f"Row {self.first_row + row}" if self.files is None else show(str(self.files[row]))

    def _arrays(self) -> dict[str, np.ndarray]:
        if isinstance(self.values, np.ndarray):
            return {"dense": self.values}
        return {part: getattr(self.values, part) for part in ("data", "indices", "indptr")}

    def save(self, folder: Path) -> None:
        own = {name: getattr(self, name) for name in (*_STORED, "lines", "unlabelled", "log_ids")}
        if self.pictures:
            own["picture_contents"], own["picture_spans"] = self.pictures
        storage.write(folder / MANIFEST, own | self._arrays())


@dataclass(frozen=True, eq=False)
class GenotypeDataset(MatrixDataset):
    """People by variants: counts of each variant's first allele, with NaN for a missing call."""

    values: Genotypes
    variants: Variants | None = None

    @property
    def labelled(self) -> np.ndarray:
        return super().labelled if self.labels is None else self.labels != UNLABELLED

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"packed": self.values.packed, "people": np.array([self.rows])}
        return arrays | (self.variants.to_arrays() if self.variants else {})
