"""`matrix.images.deskew` as a graph. The operator GridSample would do, but runtimes lack it in doubles."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from riskmin.solvers.graph.values import Value, op


def deskew(images: Value, shape: Sequence[int]) -> Value:
    height, width = shape
    y, x = np.indices((height, width), np.float64).reshape(2, -1)
    moments = op("MatMul", abs(images), np.column_stack([np.ones_like(y), y, x, y * y, x * y]))
    mass = moments.columns([0])
    mean_y, mean_x, mean_yy, mean_xy = (moments.columns([at]) / mass for at in range(1, 5))
    spread = mean_yy - mean_y * mean_y
    shear = op("Where", spread > 1e-6, (mean_xy - mean_x * mean_y) / spread, 0.0)
    down = y - (height - 1) / 2
    upright = _sample(images, shape, mean_y + down, mean_x + x - (width - 1) / 2 + shear * down)
    return op("Where", (mass > 0.0) & (mass < 1e100), upright, images).cast(np.float32).cast(np.float64)


def _sample(images: Value, shape: Sequence[int], y: Value, x: Value) -> Value:
    """Bilinear, with 0 outside."""
    (height, width), terms = map(float, shape), []
    top, left = op("Floor", y), op("Floor", x)
    for line in (top, top + 1.0):
        for column in (left, left + 1.0):
            inside = (line > -1.0) & (line < height) & (column > -1.0) & (column < width)
            places = op("Where", inside, line * width + column, 0.0).cast(np.int64)
            pixels = op("Where", inside, op("GatherElements", images, places, axis=1), 0.0)
            terms.append(pixels * (1.0 - abs(y - line)) * (1.0 - abs(x - column)))
    return reduce(Value.__add__, terms)
