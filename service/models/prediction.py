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

Asked = Dataset | list[Any]  # a stored dataset, or a request's instances

_CHUNK_BYTES = 2**24  # of features, made at a time. Checking and scaling them takes several times as much
_MOST_SCORE_BYTES = 2**26  # more go to a file


def encoded(trained: TrainedModel, asked: Asked) -> Iterator[tuple[slice, Features, list[Notice]]]:
    """The features, some rows at a time."""
    if isinstance(asked, list):
        yield slice(0, len(asked)), *trained.preprocessor.encode_instances(asked)
        return
    is_packed = trained.preprocessor.stays_packed and isinstance(asked, GenotypeDataset)
    row_bytes = (0 if is_packed else trained.preprocessor.row_bytes(asked)) + 8 * trained.model.score_count
    chunks = threads.chunks(asked.rows, max(_CHUNK_BYTES // row_bytes, 1))
    for rows in chunks:
        # As a block of work, so that it is not begun once nobody waits for it.
        (chunk,) = threads.each(
            partial(trained.preprocessor.encode, asked), [rows if len(chunks) > 1 else None]
        )
        yield rows, *chunk


def score(trained: TrainedModel, asked: Asked) -> tuple[np.ndarray, list[Notice]]:
    scores, warnings = None, list[Notice]()
    for rows, features, notices in encoded(trained, asked):
        with np.errstate(over="ignore", invalid="ignore"):
            chunk = trained.model.scores(features)
        if not np.isfinite(chunk).all():
            row = rows.start + int(np.isfinite(chunk).all(axis=1).argmin())
            place = f"instances[{row}]" if isinstance(asked, list) else asked.place(row)
            raise InvalidInput("not_a_number", f"{place}: the values are so large that the score overflows.")
        if isinstance(asked, list):
            return chunk, notices
        scores = _room(asked.rows, chunk.shape[1]) if scores is None else scores
        scores[rows] = chunk
        warnings = merged([*warnings, *notices])
    return np.asarray(scores), warnings


def _room(rows: int, count: int) -> np.ndarray:
    if 8 * rows * count <= _MOST_SCORE_BYTES:
        return np.empty((rows, count))
    with tempfile.TemporaryFile() as file:
        # Its space is taken first, since writing to a map on a full disk kills the process.
        for block in threads.chunks(8 * rows * count, _CHUNK_BYTES):
            file.write(bytes(block.stop - block.start))
        file.flush()
        return np.memmap(file, np.float64, "r+", shape=(rows, count))
