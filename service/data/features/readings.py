"""Cells as plain numbers, by which a column is compared with its past and with the label."""

from typing import NamedTuple

import numpy as np

UNSEEN = -1.0  # the reading of a level that training never saw


class Readings(NamedTuple):
    """A series is one number for each row. Most columns have one series."""

    values: np.ndarray  # series x rows, with NaN for a missing cell
    columns: np.ndarray  # by series: the position of its column among the model's inputs, or in a matrix
    are_levels: np.ndarray  # by series: its numbers are codes, whose order means nothing
