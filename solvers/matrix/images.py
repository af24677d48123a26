"""Rows that are images, stored line by line."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.matrix.arrays import Features, dense


def deskew(features: Features, shape: Sequence[int]) -> np.ndarray:
    """Each image with its centre of mass in the middle, and sheared until its main axis is upright."""
    upright = np.empty(features.shape, np.float32)

    def fill(block: slice) -> None:
        _deskew(dense(features[block], np.float64).reshape(-1, *shape), upright[block].reshape(-1, *shape))

    threads.each(fill, threads.chunks(features.shape[0], 1 + 2**18 // features.shape[1]))
    return upright


@compiled
def _deskew(images: np.ndarray, upright: np.ndarray) -> None:
    count, height, width = images.shape
    for index in range(count):
        image = images[index]
        mass = sum_y = sum_x = sum_yy = sum_xy = 0.0
        for y in range(height):
            for x in range(width):
                ink = abs(image[y, x])
                mass += ink
                sum_y, sum_x = sum_y + ink * y, sum_x + ink * x
                sum_yy, sum_xy = sum_yy + ink * y * y, sum_xy + ink * x * y
        if not 0.0 < mass < 1e100:
            upright[index] = image
            continue
        mean_y, mean_x = sum_y / mass, sum_x / mass
        spread = sum_yy / mass - mean_y**2
        shear = (sum_xy / mass - mean_x * mean_y) / spread if spread > 1e-6 else 0.0
        for y in range(height):
            down = y - (height - 1) / 2
            for x in range(width):
                upright[index, y, x] = _sample(
                    image, mean_y + down, mean_x + x - (width - 1) / 2 + shear * down
                )


@compiled
def _sample(image: np.ndarray, y: float, x: float) -> float:
    """Bilinear, with 0 outside."""
    top, left, value = math.floor(y), math.floor(x), 0.0
    for line in range(max(top, 0), min(top + 2, image.shape[0])):
        for column in range(max(left, 0), min(left + 2, image.shape[1])):
            value += image[line, column] * (1.0 - abs(y - line)) * (1.0 - abs(x - column))
    return value


def shifts(jitter: int) -> np.ndarray:
    """Every move (down, right) of at most `jitter` pixels' length. The first is no move."""
    moves = sorted(product(range(-jitter, jitter + 1), repeat=2), key=lambda move: math.hypot(*move))
    return np.array([move for move in moves if math.hypot(*move) <= jitter])


def shifted(features: Features, shape: Sequence[int], moves: np.ndarray) -> np.ndarray:
    """Each image under its own move. Pixels that come into view are 0."""
    images = dense(features, np.float64).reshape(-1, shape[0], shape[1], math.prod(shape[2:]))
    reach = int(np.abs(moves).max(initial=0))
    framed = np.pad(images, [(0, 0), (reach, reach), (reach, reach), (0, 0)])
    windows = sliding_window_view(framed, images.shape[1:], axis=(1, 2, 3))
    return windows[np.arange(len(images)), reach - moves[:, 0], reach - moves[:, 1]].reshape(features.shape)
