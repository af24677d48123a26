"""From rows to scores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset
from riskmin.service.errors import InvalidInput
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.matrix.arrays import Features

Source = Dataset | list[Any]  # a stored dataset, or a request's instances

_PART_BYTES = 2**24  # of features, made at a time. Checking and scaling them takes several times as much
_MOST_SCORE_BYTES = 2**26  # more go to a file


def encoded(trained: TrainedModel, source: Source) -> Iterator[tuple[slice, Features, list[Notice]]]:
    """The features, some rows at a time."""
    if isinstance(source, list):
        yield slice(0, len(source)), *trained.encoder.encode_instances(source)
        return
    is_packed = trained.encoder.stays_packed and isinstance(source, GenotypeDataset)
    row_bytes = (0 if is_packed else trained.encoder.row_bytes(source)) + 8 * trained.model.score_count
    parts = threads.chunks(source.rows, max(_PART_BYTES // row_bytes, 1))
    for rows in parts:
        # As a block of work, so that it is not begun once nobody waits for it.
        (part,) = threads.each(partial(trained.encoder.encode, source), [rows if len(parts) > 1 else None])
        yield rows, *part


def score(trained: TrainedModel, source: Source) -> tuple[np.ndarray, list[Notice]]:
    scores, warnings = None, list[Notice]()
    for rows, features, notices in encoded(trained, source):
        with np.errstate(over="ignore", invalid="ignore"):
            part = trained.model.scores(features)
        if not np.isfinite(part).all():
            row = rows.start + int(np.isfinite(part).all(axis=1).argmin())
            place = f"instances[{row}]" if isinstance(source, list) else source.place(row)
            raise InvalidInput("not_a_number", f"{place}: the values are so large that the score overflows.")
        if isinstance(source, list):
            return part, notices
        scores = _room(source.rows, part.shape[1]) if scores is None else scores
        scores[rows] = part
        warnings = merged([*warnings, *notices])
    return np.asarray(scores), warnings


def _room(rows: int, count: int) -> np.ndarray:
    if 8 * rows * count <= _MOST_SCORE_BYTES:
        return np.empty((rows, count))
    with tempfile.TemporaryFile() as file:
        # Its space is taken first, since writing to a map on a full disk kills the process.
        for block in threads.chunks(8 * rows * count, _PART_BYTES):
            file.write(bytes(block.stop - block.start))
        file.flush()
        return np.memmap(file, np.float64, "r+", shape=(rows, count))
