"""Which layers a network has, for images of a given size."""

from collections.abc import Sequence
from typing import NamedTuple

from riskmin.solvers.core.settings import full_shape

SIDE = 3  # of every convolution
_LAST_SIDE = 8  # pixels: an image is halved until it is no larger
_MOST_DOUBLED_SIDE = 40  # on a larger one, a second convolution would cost more than all that follow
_MOST_GROWTH = 8


class Block(NamedTuple):
    """One convolution, and the pooling that follows it."""

    channels: int
    pool: tuple[int, int]  # it takes the largest of so many pixels down and across


def blocks(shape: Sequence[int], channels: int) -> list[Block]:
    """The first has so many channels, and they double each time that the image is halved."""
    sides, made, growth = [shape[0], shape[1]], [], 1
    while True:
        down, across = (2 if side > _LAST_SIDE else 1 for side in sides)
        if max(sides) > _MOST_DOUBLED_SIDE:
            made.append(Block(channels, (down, across)))
        else:
            made += [Block(growth * channels, (1, 1)), Block(growth * channels, (down, across))]
            growth = min(2 * growth, _MOST_GROWTH)
        if down == across == 1:
            return made if len(made) > 2 else [*made, *[Block(2 * channels, (1, 1))] * 2]
        sides = [sides[0] // down, sides[1] // across]


def multiply_adds(shape: Sequence[int], channels: int) -> int:
    """To score one image."""
    (height, width, inputs), total = full_shape(shape), 0
    for outputs, (down, across) in blocks(shape, channels):
        total += height * width * SIDE**2 * inputs * outputs
        height, width, inputs = height // down, width // across, outputs
    return total
