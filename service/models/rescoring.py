"""Scoring a sample of rows again and again, with some of its columns changed."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from riskmin.service.data.cells.levels import name_key
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.preprocessors import Preprocessors
from riskmin.service.data.matrices import Features, side_by_side, take
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.compute import threads

Change = Callable[[Preprocessor, Features], Features]  # of one encoding's unscaled features, in a copy

_CHUNK_BYTES = 2**24  # of features, scaled at a time


class Rescorer:
    """The cells are read only once. Scaling and deskewing may mix columns, so they follow each change."""

    def __init__(self, trained: TrainedModel, sample: Dataset) -> None:
        whole = trained.preprocessor.with_ranges(None)
        self.encodings = whole.encodings if isinstance(whole, Preprocessors) else [whole]
        self._unscaled = [
            (each, each.source.encode(each.source.read_dataset(sample, None)[0])) for each in self.encodings
        ]
        self._chunks = threads.chunks(sample.rows, 1 + _CHUNK_BYTES // (whole.row_bytes(sample) + 1))
        self._model, self._place = trained.model, sample.place

    def scores(self, change: Change) -> np.ndarray:
        changed = [(each, change(each, values)) for each, values in self._unscaled]
        scaled = (
            side_by_side([each.finished(take(values, rows), [], self._place)[0] for each, values in changed])
            for rows in self._chunks
        )
        return np.vstack([self._model.scores(features) for features in scaled])


def positions(trained: TrainedModel, asked: Sequence[str | int]) -> Iterator[int]:
    """Of a request's `columns`, among a table's inputs or in a matrix."""
    source = trained.preprocessor.source
    if not source.inputs:
        for column in asked:
            if isinstance(column, str) or not 0 <= column < source.columns:
                raise InvalidInput(
                    "unknown_column",
                    f"columns: the model has the columns 0 to {source.columns - 1}, and not {show(column)}.",
                )
            yield column
        return
    names = {name_key(each.name): at for at, each in enumerate(source.inputs)}
    for key in (name_key(str(each)) for each in asked):
        if key not in names:
            raise InvalidInput("unknown_column", f"columns: {show(key)} is not one of the model's inputs.")
        yield names[key]
