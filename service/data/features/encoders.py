"""Several encodings of the same columns, side by side, for a blend whose members each want their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features import blocks
from riskmin.service.data.features.columns import GROUPS
from riskmin.service.data.features.encoder import MANIFEST, Encoder
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import (
    FeatureSource,
)
from riskmin.service.data.matrices import Features, Rows
from riskmin.service.data.options import Limits
from riskmin.solvers.core import checks
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.genotypes import Genotypes

_MOST_PARTS = 20


@dataclass(frozen=True, eq=False)
class Encoders(Encoder):
    """Its own `source` is the first part's, which reads the same inputs as the others."""

    parts: Sequence[Encoder] = ()

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def with_ranges(self, ranges: Ranges | None) -> Encoder:
        return replace(self, parts=[self.parts[0].with_ranges(ranges), *self.parts[1:]])

    @cached_property
    def columns(self) -> np.ndarray:
        return np.concatenate([part.columns for part in self.parts])

    def feature_names(self) -> pa.Array | None:
        names = [part.feature_names() for part in self.parts]
        return None if names[0] is None else pa.concat_arrays(names)

    def describe(self, features: np.ndarray) -> list[tuple[str | int, str | None]]:
        described: dict[int, tuple[str | int, str | None]] = {}
        for part, span in zip(self.parts, spans(self.parts), strict=True):
            own = features[(span.start <= features) & (features < span.stop)]
            described |= dict(zip(own.tolist(), part.describe(own - span.start), strict=True))
        return [described[feature] for feature in features.tolist()]

    def encode(self, dataset: Dataset, rows: Rows = None) -> tuple[Features, list[Notice]]:
        return _joined([part.encode(dataset, rows) for part in self.parts])

    def row_bytes(self, dataset: Dataset) -> int:
        return sum(part.row_bytes(dataset) for part in self.parts)

    def encode_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        values, warnings = self.source.read_instances(instances)  # all parts know the same levels
        unscaled = ((part, part.source.encode([each.copy() for each in values])) for part in self.parts)
        return _joined([part.finished(own, warnings, "instances[{}]".format) for part, own in unscaled])

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        return reduce(GraphFeatures.followed_by, (part.to_onnx(inputs) for part in self.parts))

    @property
    def stays_packed(self) -> bool:
        return False

    def scaling_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"encoding_{number}_{name}": array
            for number, part in enumerate(self.parts)
            for name, array in (part.scaling_arrays() | {"columns": part.source.used}).items()
            if array is not None
        }

    def save(self, folder: Path) -> None:
        storage.write(folder / MANIFEST, {"parts": len(self.parts)})
        for number, part in enumerate(self.parts):
            part.save(folder / str(number))

    def check(self, limits: Limits) -> None:
        for part in self.parts:
            checks.require(_inputs(part.source) == _inputs(self.source), "the encodings read other inputs")
            part.check(limits)


def side_by_side(parts: Sequence[Encoder]) -> Encoder:
    first = parts[0]
    if len(parts) == 1:
        return first
    return Encoders(first.source, Scaling.uniform("auto"), first.deskew, parts=parts)


def spans(parts: Sequence[Encoder]) -> list[slice]:
    """Where each one's features stand."""
    return blocks.spans(part.width for part in parts)


def joined(matrices: list[Features]) -> Features:
    """The features of all, from those of each."""
    if len(matrices) == 1 and isinstance(matrices[0], Genotypes):
        return matrices[0]
    matrices = [each.toarray() if isinstance(each, Genotypes) else each for each in matrices]
    is_dense = all(isinstance(each, np.ndarray) for each in matrices)
    return np.hstack(matrices) if is_dense else blocks.side_by_side(matrices)


def load(folder: Path) -> Encoder:
    """One encoder, or several."""
    if not (folder / "0").is_dir():
        return Encoder.load(folder)
    count = storage.read_manifest(folder / MANIFEST)["parts"]
    checks.require(count in range(2, _MOST_PARTS), "the number of encodings is out of range")
    return side_by_side([Encoder.load(folder / str(number)) for number in range(count)])


def _inputs(source: FeatureSource) -> object:
    """All that reading instances depends on."""
    inputs = [
        (each.name, each.type, each.length, each.levels, each.missing_level and GROUPS[each.type].has_levels)
        for each in source.inputs
    ]
    return type(source), source.columns, inputs


def _joined(encoded: list[tuple[Features, list[Notice]]]) -> tuple[Features, list[Notice]]:
    return joined([features for features, _ in encoded]), encoded[0][1]
