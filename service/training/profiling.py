"""Summing up a model's training rows: its `Profile`, and the ranges of its numbers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from service.data.dataset import Dataset, MatrixDataset
from service.data.examples import Examples, select
from service.data.features.encoder import Encoder
from service.data.features.matrix import fullest_columns
from service.data.features.ranges import Ranges
from service.data.features.readings import Readings
from service.data.options import Limits
from service.models.histograms import Histograms
from service.models.profile import Profile, input_readings, score_readings
from service.models.trained import TrainedModel
from service.schemas.spec import Spec
from service.training.translation import roles
from solvers.core.attribution import attributor
from solvers.core.folds import TrainingSet
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Matrix

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 20_000, 1000, 2**19
_MOST_COLUMNS, _FULLEST_COLUMNS = (
    1000,
    200,
)  # of a matrix with more than the first, only the second are watched
_MOST_ENCODED = 200_000  # rows, for a model that has to be profiled after training
_REMEMBERS = 0.8  # a model whose risk in training is below this share of its held-out risk


class Sample(NamedTuple):
    """Of the training rows, in random order."""

    rows: np.ndarray
    readings: Readings


def sample(encoder: Encoder, dataset: Dataset, present: np.ndarray) -> Sample:
    columns = np.arange(min(dataset.width, _MOST_COLUMNS))
    if isinstance(dataset, MatrixDataset) and dataset.width > _MOST_COLUMNS:
        columns = fullest_columns(dataset.values[_some(present, _LEAST_ROWS // 4)], _FULLEST_COLUMNS)
    cells = len(input_readings(encoder, dataset, slice(0, 1), columns).values)
    rows = _some(present, _affordable(max(cells, dataset.float_bytes // (8 * dataset.rows))))
    return Sample(rows, input_readings(encoder, dataset, rows, columns))


def profile(
    model: Model, seen: Sample, examples: Examples, data: TrainingSet, held: HeldOut | None
) -> Profile:
    """`data` has the rows' features, and may be of a sample of its own."""
    factors = 1.0 if examples.class_weights is None else examples.class_weights[data.labels]
    return Profile(
        Histograms.of(seen.readings, examples.cases[seen.rows]),
        _usual_scores(model, data, held),
        attributor(model).average(data.features, data.weights / factors),
    )


def _usual_scores(model: Model, data: TrainingSet, held: HeldOut | None) -> Histograms:
    """Of held-out rows, if the model remembers its training rows, and so is surer of them."""
    a_row = max(data.features.entries // data.features.height, model.score_count)
    rows = np.sort(_some(np.flatnonzero(data.weights), _affordable(a_row) if model.is_quick else _LEAST_ROWS))
    scores, cases = model.scores(data.features.values[rows]), data.cases[rows]
    if held:
        some = _some(np.arange(len(held.labels)), _affordable(model.score_count))
        own_risk = model.risk(scores, data.labels[rows], data.weights[rows])
        if own_risk < _REMEMBERS * model.risk(held.scores[some], held.labels[some], held.weights[some]):
            scores, cases = held.scores[some], held.cases[some]
    return Histograms.of(score_readings(scores), cases)


def ranges(encoder: Encoder, dataset: Dataset, present: np.ndarray, features: Matrix) -> Ranges | None:
    """If `features` are a large matrix's own values, their ranges are kept for its later jobs."""
    if len(present) < dataset.rows:
        return encoder.source.ranges(dataset, present)

    def make() -> Arrays:
        found = encoder.source.ranges(dataset, None)
        return {"ranges": found.to_array()} if found else {}

    kept = features.derived("ranges", make)
    return Ranges(*kept["ranges"]) if kept else None


def completed(trained: TrainedModel, dataset: Dataset, spec: Spec, limits: Limits) -> TrainedModel:
    """A model of format 1, with what its training dataset can still tell."""
    examples = select(dataset, roles(spec), limits)
    present = np.flatnonzero(examples.cases)
    rows = np.sort(_some(present, _MOST_ENCODED))
    features = Matrix(trained.encoder.encode(dataset, None if len(rows) == dataset.rows else rows)[0])
    data = TrainingSet(features, examples.labels[rows], examples.row_weights[rows])
    seen = sample(trained.encoder, dataset, present)
    return replace(
        trained, shares=examples.shares, profile=profile(trained.model, seen, examples, data, None)
    )


def _affordable(cells_a_row: int) -> int:
    return min(max(_MOST_CELLS // max(cells_a_row, 1), _LEAST_ROWS), _MOST_ROWS)


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)
