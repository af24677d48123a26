"""Several encodings of the same columns, side by side, for a blend whose members each want their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.data import matrices, storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.batches import listed
from riskmin.service.data.features.columns import GROUPS
from riskmin.service.data.features.preprocessor import MANIFEST, Preprocessor
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import FeatureSource, Values
from riskmin.service.data.matrices import Features, Rows
from riskmin.service.data.options import Limits
from riskmin.solvers.core import checks
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value

_MOST_ENCODINGS = 20


@dataclass(frozen=True, eq=False)
class Preprocessors(Preprocessor):
    """Its own `source` is the first encoding's, which reads the same inputs as the others."""

    encodings: Sequence[Preprocessor] = ()

    @property
    def width(self) -> int:
        return sum(encoding.width for encoding in self.encodings)

    @property
    def encoders(self) -> list[str]:
        return list(dict.fromkeys(name for encoding in self.encodings for name in encoding.encoders))

    def with_ranges(self, ranges: Ranges | None) -> Preprocessor:
        return replace(self, encodings=[self.encodings[0].with_ranges(ranges), *self.encodings[1:]])

    @cached_property
    def columns(self) -> np.ndarray:
        return np.concatenate([encoding.columns for encoding in self.encodings])

    def feature_names(self) -> pa.Array | None:
        names = [encoding.feature_names() for encoding in self.encodings]
        return None if names[0] is None else pa.concat_arrays(names)

    def describe(self, features: np.ndarray) -> list[tuple[str | int, str | None]]:
        described: dict[int, tuple[str | int, str | None]] = {}
        spans = matrices.spans(each.width for each in self.encodings)
        for encoding, span in zip(self.encodings, spans, strict=True):
            own = features[(span.start <= features) & (features < span.stop)]
            described |= dict(zip(own.tolist(), encoding.describe(own - span.start), strict=True))
        return [described[feature] for feature in features.tolist()]

    def encode(self, dataset: Dataset, rows: Rows = None) -> tuple[Features, list[Notice]]:
        if not self.source.inputs:
            return _together([encoding.encode(dataset, rows) for encoding in self.encodings])
        values, warnings = self.source.read_dataset(dataset, rows)
        return self._of_values(values, warnings, lambda row: dataset.place(listed(rows, dataset.rows)[row]))

    def row_bytes(self, dataset: Dataset) -> int:
        return sum(encoding.row_bytes(dataset) for encoding in self.encodings)

    def encode_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        return self._of_values(*self.source.read_instances(instances), "instances[{}]".format)

    def _of_values(
        self, values: Values, warnings: list[Notice], place: Callable[[int], str]
    ) -> tuple[Features, list[Notice]]:
        """Cells are read once: all encodings know the same levels, and so share an encoder's outputs too."""
        unscaled = ((each, each.source.encode([own.copy() for own in values])) for each in self.encodings)
        return _together([each.finished(features, warnings, place) for each, features in unscaled])

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        return reduce(GraphFeatures.followed_by, (encoding.to_onnx(inputs) for encoding in self.encodings))

    @property
    def stays_packed(self) -> bool:
        return False

    def scaling_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"encoding_{number}_{name}": array
            for number, encoding in enumerate(self.encodings)
            for name, array in (encoding.scaling_arrays() | {"columns": encoding.source.used}).items()
            if array is not None
        }

    def save(self, folder: Path) -> None:
        storage.write(folder / MANIFEST, {"parts": len(self.encodings)})
        for number, encoding in enumerate(self.encodings):
            encoding.save(folder / str(number))

    def check(self, limits: Limits) -> None:
        for each in self.encodings:
            checks.require(_inputs(each.source) == _inputs(self.source), "the encodings read other inputs")
            each.check(limits)


def joined(encodings: Sequence[Preprocessor]) -> Preprocessor:
    first = encodings[0]
    if len(encodings) == 1:
        return first
    return Preprocessors(first.source, Scaling.uniform("auto"), first.deskew, encodings=encodings)


def load(folder: Path) -> Preprocessor:
    """One preprocessor, or several."""
    if not (folder / "0").is_dir():
        return Preprocessor.load(folder)
    count = storage.read_manifest(folder / MANIFEST)["parts"]
    checks.require(count in range(2, _MOST_ENCODINGS), "the number of encodings is out of range")
    return joined([Preprocessor.load(folder / str(number)) for number in range(count)])


def _inputs(source: FeatureSource) -> object:
    """All that reading instances depends on."""
    inputs = [
        (each.name, each.type, each.length, each.levels, each.missing_level and GROUPS[each.type].has_levels)
        for each in source.inputs
    ]
    return type(source), source.columns, inputs


def _together(encoded: list[tuple[Features, list[Notice]]]) -> tuple[Features, list[Notice]]:
    return matrices.side_by_side([features for features, _ in encoded]), encoded[0][1]
