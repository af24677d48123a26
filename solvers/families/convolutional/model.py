"""Trained convolutional networks, as plain arrays. They score images with numpy, and need no PyTorch."""

from dataclasses import dataclass
from functools import reduce
from itertools import count, takewhile
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Outputs
from riskmin.solvers.core.settings import FitSettings, full_shape
from riskmin.solvers.families.convolutional.layout import SIDE
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.matrix.arrays import Arrays, Features, dense

_BLOCK_PIXELS = 2**12  # so that a block's patches stay in the cache
_MOST_PATCH_ENTRIES = 2**28  # of one image, in a model from elsewhere
_MOST_INPUT = 1e6  # in deviations: beyond it, float32 could overflow


class Convolution(NamedTuple):
    """With its batch normalisation folded in. A rectifier and the pooling follow."""

    kernels: np.ndarray  # SIDE x SIDE x inputs x outputs, in float32
    biases: np.ndarray
    pool: np.ndarray  # down and across

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Images x height x width x channels. Each is a product of its own, so it cannot sway another."""
        number, height, width, _ = images.shape
        padded = np.pad(images, [(0, 0), (SIDE // 2,) * 2, (SIDE // 2,) * 2, (0, 0)])
        patches = np.moveaxis(sliding_window_view(padded, (SIDE, SIDE), (1, 2)), 3, 5)
        outputs = patches.reshape(number, height * width, -1) @ self.kernels.reshape(-1, len(self.biases))
        outputs, (down, across) = outputs.reshape(number, height, width, -1), self.pool.tolist()
        corners = (
            outputs[:, top : height - height % down : down, left : width - width % across : across]
            for top in range(down)
            for left in range(across)
        )
        return np.maximum(reduce(np.maximum, corners) + self.biases, 0.0)

    def to_onnx(self, images: Value) -> Value:
        """There, channels come before height and width."""
        kernels, pool = self.kernels.transpose(3, 2, 0, 1), self.pool.tolist()
        outputs = op("Relu", op("Conv", images, kernels, self.biases, pads=[SIDE // 2] * 4))
        return outputs if pool == [1, 1] else op("MaxPool", outputs, kernel_shape=pool, strides=pool)


class Network(NamedTuple):
    """One network: convolutions, each channel's mean over the image, and a linear map of those."""

    convolutions: list[Convolution]
    coef: np.ndarray  # channels x scores, in float64
    intercept: np.ndarray

    def scores(self, images: np.ndarray) -> np.ndarray:
        for convolution in self.convolutions:
            images = convolution(images)
        return images.mean(axis=(1, 2), dtype=np.float64) @ self.coef + self.intercept

    def to_onnx(self, images: Value) -> Value:
        for convolution in self.convolutions:
            images = convolution.to_onnx(images)
        means = op("ReduceMean", images.cast(np.float64), [2, 3], keepdims=0)
        return op("MatMul", means, self.coef) + self.intercept


@dataclass(frozen=True, eq=False)
class Committee(LossModel):
    """The mean of its members' scores."""

    shape: tuple[int, int, int]
    centre: np.ndarray  # by channel, like the next
    spread: np.ndarray
    members: list[Network]

    @property
    def nonzeros(self) -> int:
        return sum(int(np.count_nonzero(each)) for name, each in self.to_arrays().items() if each.ndim > 1)

    def scores(self, features: Features) -> np.ndarray:
        scores = np.empty((features.shape[0], self.score_count))

        def fill(rows: slice) -> None:
            images = (dense(features[rows], np.float64).reshape(-1, *self.shape) - self.centre) / self.spread
            images = images.clip(-_MOST_INPUT, _MOST_INPUT).astype(np.float32)
            scores[rows] = np.mean([member.scores(images) for member in self.members], axis=0)

        threads.each(fill, threads.chunks(len(scores), 1 + _BLOCK_PIXELS // (self.shape[0] * self.shape[1])))
        return scores

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        images = (op("Reshape", features.dense(), [-1, *self.shape]) - self.centre) / self.spread
        images = op("Max", op("Min", images, _MOST_INPUT), -_MOST_INPUT).cast(np.float32)
        images = op("Transpose", images, perm=[0, 3, 1, 2])
        total = reduce(Value.__add__, (member.to_onnx(images) for member in self.members))
        return self.outputs(total / float(len(self.members)))

    def to_arrays(self) -> Arrays:
        arrays = {"centre": self.centre, "spread": self.spread}
        for number, (convolutions, coef, intercept) in enumerate(self.members):
            arrays |= {f"coef_{number}": coef, f"intercept_{number}": intercept}
            for depth, convolution in enumerate(convolutions):
                arrays |= {f"{name}_{number}_{depth}": each for name, each in convolution._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        def numbers(prefix: str) -> list[int]:
            return list(takewhile(lambda number: f"{prefix}_{number}" in arrays, count()))

        def member(number: int) -> Network:
            convolutions = [
                Convolution(*(arrays[f"{name}_{number}_{depth}"] for name in Convolution._fields))
                for depth in numbers(f"kernels_{number}")
            ]
            return Network(convolutions, arrays[f"coef_{number}"], arrays[f"intercept_{number}"])

        checks.require(settings.image and settings.image.shape, "the images have no shape")
        assert settings.image and settings.image.shape
        shape, members = full_shape(settings.image.shape), list(map(member, numbers("coef")))
        return cls(scoring_of(settings, classes), shape, arrays["centre"], arrays["spread"], members)

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        checks.means(average, width)
        checks.require(all(type(side) is int and side > 0 for side in self.shape), "the images have no shape")
        checks.require(self.shape[0] * self.shape[1] * self.shape[2] == width, "the images have another size")
        checks.numbers("centre", self.centre, self.shape[2:])
        checks.numbers("spread", self.spread, self.shape[2:], low=1e-300)
        checks.require(self.members, "there is no network")
        for convolutions, coef, intercept in self.members:
            height, width, channels = self.shape
            for kernels, biases, pool in convolutions:
                for name, array in (("kernels", kernels), ("biases", biases)):
                    checks.require(array.dtype == np.float32, f"{name} has the wrong type")
                checks.numbers("kernels", kernels, (SIDE, SIDE, channels, None))
                checks.numbers("biases", biases, (channels := kernels.shape[3],))
                entries = height * width * SIDE**2 * max(kernels.shape[2:])
                checks.require(channels and entries <= _MOST_PATCH_ENTRIES, "a layer is empty or too large")
                checks.indices("pool", pool, (2,), 3, start=1)
                height, width = height // int(pool[0]), width // int(pool[1])
                checks.require(height and width, "pooling leaves no pixel")
            checks.typed("coef", coef, (channels, self.score_count), np.float64)
            checks.numbers("coef", coef, coef.shape)
            checks.numbers("intercept", intercept, (self.score_count,))
