"""The unscaled features of genotypes: counts of an allele, with the training mean for a missing call."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.instances import as_floats
from riskmin.service.data.features.matrix import MatrixFeatures
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.readings import Readings
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.matrices import Features, Rows
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.matrix.arrays import dense
from riskmin.solvers.matrix.genotypes import Genotypes

FOLDER = "genotypes"  # in an encoder's own


@dataclass(frozen=True, eq=False, kw_only=True)
class GenotypeFeatures(MatrixFeatures):
    means: np.ndarray  # by variant
    variants: Variants | None
    stays_packed: bool  # or else the model needs a plain array

    @classmethod
    def learn(cls, dataset: GenotypeDataset, rows: Rows, stays_packed: bool) -> "GenotypeFeatures":
        means = dataset.means if rows is None else dataset.calls(rows).means()
        return cls(dataset.width, means=means, variants=dataset.variants, stays_packed=stays_packed)

    @property
    def fill(self) -> np.ndarray:
        return self.means

    @property
    def names(self) -> pa.Array | None:
        return self.variants.names if self.variants else None

    def from_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Features, list[Notice]]:
        if not isinstance(dataset, GenotypeDataset):
            return super().from_dataset(dataset, rows)
        self.check_width(dataset)
        if self.variants and self.variants != dataset.variants:
            self.variants.require_same(dataset.variants)
        values = dataset.calls(rows).filled(self.means)
        return values if self.stays_packed else dense(values, np.float64), []

    def batches(self, dataset: MatrixDataset, rows: Rows) -> Batches:
        """For a model that gets them unpacked in any case."""
        return Batches.of(self.from_dataset(dataset, rows)[0], None)

    def readings(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Readings:
        """A missing call stays missing, so that drift can count those."""
        if not isinstance(dataset, GenotypeDataset):
            return super().readings(dataset, rows, columns)
        values = dataset.calls(rows).keep_columns(columns).transposed()
        return Readings(values, columns, np.zeros(len(columns), bool))

    def ranges(self, dataset: Dataset, rows: Rows) -> Ranges:
        """Anything else, such as -9 for a missing call, is worth a warning."""
        return Ranges(low=np.zeros(1), high=np.full(1, 2.0), margin=np.zeros(1))

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        counts = inputs[0].cast(np.float64)
        return GraphFeatures.of(op("Where", op("IsNaN", counts), self.means, counts), self.width)

    def _floats(
        self, rows: list[list[Any]], field: str, first: int, columns: list[int] | None = None
    ) -> np.ndarray:
        values = as_floats(rows, field.format, first, nullable=True)
        means = self.means if columns is None else self.means.take(np.array(columns, np.intp), mode="clip")
        return np.where(np.isnan(values), means, values) if rows else values

    def save(self, folder: Path) -> None:
        arrays = {"means": self.means, "stays_packed": np.array(self.stays_packed)}
        folder.mkdir(exist_ok=True)
        storage.write_arrays(folder / FOLDER, arrays | (self.variants.to_arrays() if self.variants else {}))

    @classmethod
    def load(cls, folder: Path, columns: int) -> "GenotypeFeatures":
        arrays = storage.map_arrays(folder / FOLDER)
        variants, stays_packed = Variants.from_arrays(arrays), bool(arrays["stays_packed"])
        return cls(columns, means=arrays["means"], variants=variants, stays_packed=stays_packed)


def standard_scaling(values: Features, weights: np.ndarray, centre: bool) -> Scaling:
    """In two passes. A constant variant's deviation is only the rounding of its mean."""
    assert isinstance(values, Genotypes)
    shares = (weights / weights.sum())[:, None]
    mean = values.rmatvec(shares)
    deviation = np.sqrt(values.meaning(values.meanings - mean).rmatvec(shares, squared=True))[:, 0]
    divisor = np.where(deviation > 1e-10, deviation, np.inf if centre else 1.0)
    return Scaling("standard", mean[:, 0] if centre else np.zeros(len(mean)), divisor)
