"""A function of one or two features, as a table."""

from typing import NamedTuple

import numpy as np


class Axis(NamedTuple):
    """A feature's places in a table: one for each knot, and a last one for what is missing.

    Between a number's knots an effect is straight, and beyond them it is flat. A category's knots are codes,
    and any other code has the last place.
    """

    feature: int
    knots: np.ndarray  # rising
    is_category: bool

    @property
    def places(self) -> int:
        return len(self.knots) + 1


class Effect(NamedTuple):
    axes: tuple[Axis, ...]  # one or two
    table: np.ndarray  # the places of each axis, x scores
