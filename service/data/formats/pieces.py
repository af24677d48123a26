"""What a format yields: some rows of a file, before they are checked and their types are decided."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from riskmin.service.data.formats.picture_files import PictureFiles
from riskmin.service.data.formats.variants import Variants
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.arrays import Features

ImageShape = tuple[int, ...]  # height, width and perhaps channels
# Beside a column type, a file may state these. Their cells show what more they are, but no plain numbers.
STRING, ARRAY = "string", "array"
UNLABELLED = 0  # the label of a person who is neither a control nor a case


class RawTable(NamedTuple):
    header: list[str] | None
    columns: list[pa.Array]  # text; or floats, or lists of floats, for what is known to be numbers
    lines: np.ndarray  # where each row begins in the file
    warnings: list[Notice]
    typed: bool = False  # the format has names and types
    found: Mapping[str, Any] = {}  # the options that the format settled, such as `delimiter`
    stated: Mapping[int, str] = {}  # by position: the column type, STRING or ARRAY that the file gives
    ticks: Mapping[int, int] = {}  # by a duration's position: the file's units in one second
    share: float = 1.0  # of the file that has been read


class RawMatrix(NamedTuple):
    values: Features  # an array of any shape and type, genotypes, or CSR with sound, sorted indices
    labels: np.ndarray | None = None
    share: float = 1.0  # of the file that has been read
    first_row: int = 0  # in the file
    warnings: Sequence[Notice] = ()
    found: Mapping[str, Any] = {}  # the options that the format settled, such as `image_size`
    files: np.ndarray | None = None  # the name of each row's picture
    pictures: PictureFiles | None = None
    variants: Variants | None = None
    lines: np.ndarray | None = None  # each row's in the file, if that is text
