"""The unscaled features of genotypes: counts of an allele, with the training mean for a missing call."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import PositiveInt

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.matrix import MatrixFeatures
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import Preparation, Series, Stored, Training, Values
from riskmin.service.data.formats.variants import Variants
from riskmin.service.data.matrices import Features, Rows, take
from riskmin.solvers.core import checks
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.matrix.arrays import dense, under
from riskmin.solvers.matrix.genotypes import Genotypes


@dataclass(frozen=True, eq=False, kw_only=True)
class GenotypeFeatures(MatrixFeatures):
    marker = "genotypes/means"
    nullable = True

    variants: Variants | None
    stays_packed: bool  # or else the model needs a plain array
    fill: np.ndarray = field(default_factory=lambda: np.zeros(0))  # each variant's mean

    @property
    def names(self) -> pa.Array | None:  # type: ignore[override]
        return self.variants.names if self.variants else None

    @classmethod
    def size(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation, classes: int) -> Size:
        entries = dataset.values.size
        if wanted.stays_packed:  # each variant has four numbers of its own, and a scale
            return Size(dataset.rows, dataset.width, entries, classes, 1, 48 * dataset.width, is_packed=True)
        # They are unpacked variant by variant, and then copied into rows.
        return Size(dataset.rows, dataset.width, entries, classes, 1, 16 * entries, 10.0 * entries)

    @classmethod
    def of(cls, dataset: Any, columns: list[Column], wanted: Preparation) -> Self:
        return cls(dataset.width, variants=dataset.variants, stays_packed=wanted.stays_packed)

    def learn(self, training: Training) -> Self:
        dataset, rows, *_ = training
        if rows is None or training.wanted.scale == "none":
            return replace(self, fill=dataset.kept("means", dataset.values.means))
        # Filled from other rows, a variant that only those carry would get a tiny spread to be scaled by.
        return replace(self, fill=dataset.values[rows].means())

    def learn_scaling(self, training: Training) -> Scaling:
        dataset, rows, weights, _, wanted, _ = training
        values = self.encode([take(dataset.values, rows)])
        if not isinstance(values, Genotypes):
            return Scaling.learn(wanted.scale, Batches.of(values, None), weights, wanted.centre)
        # In two passes. A constant variant's deviation is only the rounding of its mean.
        shares = (weights / weights.sum())[:, None]
        mean = values.rmatvec(shares)
        deviation = np.sqrt(values.meaning(values.meanings - mean).rmatvec(shares, squared=True))[:, 0]
        divisor = np.where(deviation > 1e-10, deviation, np.inf if wanted.centre else 1.0)
        return Scaling("standard", mean[:, 0] if wanted.centre else np.zeros(len(mean)), divisor)

    def ranges(self, dataset: Dataset, rows: Rows) -> Ranges:
        """Anything else, such as -9 for a missing call, is worth a warning."""
        return Ranges(low=np.zeros(1), high=np.full(1, 2.0), margin=np.zeros(1))

    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]:
        if not isinstance(dataset, GenotypeDataset):
            return super().read_dataset(dataset, rows)
        self._check_width(dataset)
        if self.variants and self.variants != dataset.variants:
            self.variants.require_same(dataset.variants)
        return [take(dataset.values, rows)], []

    def encode(self, values: Values) -> Features:
        (calls,) = values
        if isinstance(calls, Genotypes):
            return (
                calls.filled(self.fill) if self.stays_packed else dense(calls.filled(self.fill), np.float64)
            )
        is_dense = isinstance(calls, np.ndarray)
        if (is_missing := np.isnan(entries := calls if is_dense else calls.data)).any():  # only in instances
            np.copyto(entries, self.fill if is_dense else self.fill[calls.indices], where=is_missing)
        return calls

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        counts = inputs[0].cast(np.float64)
        return GraphFeatures.of(op("Where", op("IsNaN", counts), self.fill, counts), self.width)

    def series(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Series:
        """A missing call stays missing, so that drift can count those."""
        if not isinstance(dataset, GenotypeDataset):
            return super().series(dataset, rows, columns)
        calls = dataset.values if rows is None else dataset.values[rows]
        return Series(calls.keep_columns(columns).transposed(), columns, np.zeros(len(columns), bool))

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        return False

    def stored(self) -> Stored:
        arrays = {"means": self.fill, "stays_packed": np.array(self.stays_packed)}
        arrays |= self.variants.to_arrays() if self.variants else {}
        return {f"genotypes/{name}": array for name, array in arrays.items()}

    @classmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        arrays, columns = under("genotypes/", files), storage.build(PositiveInt, fields["width"])
        checks.require("fences" not in files, "genotypes have no fences")
        variants, stays_packed = Variants.from_arrays(arrays), bool(arrays["stays_packed"])
        return cls(columns, variants=variants, stays_packed=stays_packed, fill=arrays["means"])

    def check(self) -> None:
        checks.numbers("means", self.fill, (self.columns,), 0, 2)
        for strings in self.variants or ():
            strings.validate(full=True)
            checks.require(len(strings) == self.columns, "the variants are too few or too many")
