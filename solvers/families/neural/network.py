"""A trained network: rectified linear layers, then one of scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.neural.ramps import Ramps
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import doubles, op
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.products import times

_ROWS = 512


class Layer(NamedTuple):
    weights: np.ndarray  # inputs x outputs
    biases: np.ndarray


def is_far_wider(values: Features) -> bool:
    """Whether these rows have few of the columns, so that most of a first layer has no part in them."""
    return not isinstance(values, np.ndarray) and 4 * values.size < values.shape[1]


def narrowed(first: Layer, values: sparse.csr_array) -> tuple[np.ndarray, Layer, sparse.csr_array]:
    """The columns that these rows have, and the layer and the rows on those alone."""
    columns, places = np.unique(values.indices, return_inverse=True)
    narrow = sparse.csr_array((values.data, places, values.indptr), (values.shape[0], len(columns)))
    return columns, Layer(first.weights[columns], first.biases), narrow


def activations(layers: list[Layer], values: Features) -> Iterator[np.ndarray]:
    """Each layer's outputs. The last are the scores."""
    for layer in layers:
        with np.errstate(over="ignore", invalid="ignore"):
            values = times(values, layer.weights)
            values += layer.biases
        yield values if layer is layers[-1] else np.maximum(values, 0.0, out=values)


@dataclass(frozen=True, eq=False)
class Mlp(LossModel):
    layers: list[Layer]
    ramps: Ramps | None = None  # which the first layer reads, in place of the features

    @property
    def nonzeros(self) -> int:
        return sum(int(np.count_nonzero(layer.weights)) for layer in self.layers)

    @cached_property
    def _later_layers(self) -> list[Layer]:
        return list(map(_in_float64, self.layers[1:]))

    @cached_property
    def _first_layer(self) -> Layer:
        return _in_float64(self.layers[0])

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        features = self.ramps.to_onnx(features) if self.ramps else features
        values = features.times(self.layers[0].weights) + doubles(self.layers[0].biases)
        for weights, biases in self.layers[1:]:
            values = op("MatMul", op("Max", values, 0.0), doubles(weights)) + doubles(biases)
        return self.outputs(values)

    def scores(self, features: Features) -> np.ndarray:
        scores = np.empty((features.shape[0], len(self.layers[-1].biases)))

        def fill(rows: slice) -> None:
            if is_far_wider(values := self.ramps.of(features[rows]) if self.ramps else features[rows]):
                _, first, values = narrowed(self.layers[0], values)
                first = _in_float64(first)
            else:
                first = self._first_layer
            *_, scores[rows] = activations([first, *self._later_layers], values)

        threads.each(fill, threads.chunks(len(scores), _ROWS))
        return scores

    def to_arrays(self) -> Arrays:
        return {
            f"{name}_{depth}": array
            for depth, layer in enumerate(self.layers)
            for name, array in layer._asdict().items()
        } | ({f"ramp_{name}": array for name, array in self.ramps._asdict().items()} if self.ramps else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        depths = range(len(settings.options.hidden) + 1)
        layers = [Layer(arrays[f"weights_{depth}"], arrays[f"biases_{depth}"]) for depth in depths]
        ramps = (
            Ramps(*(arrays[f"ramp_{name}"] for name in Ramps._fields)) if settings.options.members else None
        )
        return cls(scoring_of(settings, classes), layers, ramps)

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        checks.means(average, width)
        if self.ramps:
            self.ramps.check(width)
            width = len(self.ramps.columns)
        for weights, biases in self.layers:
            checks.numbers("weights", weights, (width, None))
            checks.numbers("biases", biases, (width := weights.shape[1],))
            checks.require(width, "a layer is empty")
        checks.require(width == self.score_count, "the last layer does not suit the classes")


def _in_float64(layer: Layer) -> Layer:
    """In float32, a row's scores would depend visibly on the rows that came with it."""
    return Layer(*(part.astype(np.float64) for part in layer))
