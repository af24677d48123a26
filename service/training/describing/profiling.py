"""Summing up a model's training rows: its `Profile`, and the ranges of its numbers."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.matrix import fullest_columns
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.source import Series
from riskmin.service.data.options import Limits
from riskmin.service.models import chance, watching
from riskmin.service.models.histograms import Histograms
from riskmin.service.models.profile import Profile, Sampling, score_series
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.spec import Spec
from riskmin.service.targets import select
from riskmin.service.targets.examples import Examples
from riskmin.service.training.planning.translation import roles
from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases
from riskmin.solvers.core.attribution import attributor
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.matrix import Matrix

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 5000, 500, 2**18
_MOST_COLUMNS = 1000  # of a matrix, if all are to be watched
_FULLEST_COLUMNS = 200  # that are watched of a wider one
_MOST_ENCODED = 200_000  # rows, for a model that has to be profiled after training
_MOST_SLOW_ROWS = 2000  # that are scored by a model that is not quick
_SCORED_ENTRIES = 2**23  # at a time
_OTHER_ROWS, _MOST_GROWTH = 50, 20
_DISTINCT = 0.98


class TrainingSample(NamedTuple):
    """Of the training cases, in random order."""

    rows: np.ndarray
    series: Series

    def without_repeats(self) -> "TrainingSample":
        firsts = np.sort(np.unique(self.rows, return_index=True)[1])
        return TrainingSample(self.rows[firsts], self.series.of_rows(firsts))


def sample(
    preprocessor: Preprocessor, dataset: Dataset, present: np.ndarray, examples: Examples
) -> TrainingSample:
    """Where one class has nearly all cases, more are taken, so that a leak can still show."""
    columns, counts = np.arange(min(dataset.width, _MOST_COLUMNS)), examples.cases[present]
    if isinstance(dataset, MatrixDataset) and dataset.width > _MOST_COLUMNS:
        some = present[cases.sample(counts, _LEAST_ROWS // 2)]
        columns = fullest_columns(dataset.values, _FULLEST_COLUMNS, some)
    usual = _affordable(max(len(columns), dataset.float_bytes // (8 * dataset.rows)))
    wanted = _OTHER_ROWS / max(1.0 - max(examples.shares), 1e-9)
    rows = present[cases.sample(counts, int(np.clip(wanted, usual, _MOST_GROWTH * usual)))]
    return TrainingSample(rows, preprocessor.source.series(dataset, rows, columns))


def profile(
    model: Model,
    seen: TrainingSample,
    examples: Examples,
    data: TrainingSet,
    features_of: Callable[[np.ndarray], Features],
    held: HeldOut | None,
    sampling: Sampling,
) -> Profile:
    """`data` may be of a sample of its own. `features_of` gives the features of a few of its rows."""
    a_row = max(data.features.entries // data.features.height, model.score_count)
    most = _affordable(a_row) if model.is_quick else min(_affordable(a_row), _MOST_SLOW_ROWS)
    rows = np.sort(cases.sample(data.cases, most))
    chunks = threads.chunks(len(rows), len(rows) if data.features.is_packed else 1 + _SCORED_ENTRIES // a_row)
    own_scores = np.vstack([model.scores(features_of(rows[some])) for some in chunks])
    scores = held_scores = Histograms.of(score_series(own_scores), are_exact=False)
    if held:
        rows = cases.sample(held.cases, _affordable(model.score_count))
        held_scores = Histograms.of(score_series(held.scores[rows]), are_exact=False)
    factors = 1.0 if examples.class_weights is None else examples.class_weights[data.labels]
    average = attributor(model).average(data.features, data.weights / factors)
    return Profile(Histograms.of(seen.series), scores, held_scores, average, sampling)


def sampling_of(
    seen: TrainingSample, moving: np.ndarray, cases: np.ndarray, units: np.ndarray | None, has_groups: bool
) -> Sampling:
    """`cases` and `units` are by row of the dataset. `moving` is by series, as in `watching`."""
    own = np.arange(len(seen.rows)) if units is None else units[seen.rows]
    prints = watching.fingerprints_of(seen.series, moving)[np.unique(own, return_index=True)[1]]
    group_size = cases.sum() / chance.worth(units, cases) if has_groups and units is not None else 1.0
    are_distinct = 1 + int(np.count_nonzero(np.diff(np.sort(prints)))) >= _DISTINCT * len(prints)
    return Sampling(chance.worth(own), max(float(group_size), 1.0), has_groups, are_distinct)


def ranges(
    preprocessor: Preprocessor, dataset: Dataset, present: np.ndarray, features: Matrix
) -> Ranges | None:
    """If `features` are a large matrix's own values, their ranges are kept for its later jobs."""
    if preprocessor.fences and isinstance(dataset, MatrixDataset):
        return Ranges.of_matrix(preprocessor.fences.of_batches(Batches.of(dataset.values, present)))
    if len(present) < dataset.rows:
        return preprocessor.source.ranges(dataset, present)

    def make() -> Arrays:
        found = preprocessor.source.ranges(dataset, None)
        return {"ranges": found.to_array()} if found else {}

    kept = features.derived("ranges", make)
    return Ranges(*kept["ranges"]) if kept else None


def completed(trained: TrainedModel, dataset: Dataset, spec: Spec, limits: Limits) -> TrainedModel:
    """A model that has no profile, with what its training dataset can still tell."""
    examples = select(dataset, roles(spec), limits)
    present = np.flatnonzero(examples.cases)
    rows = np.sort(cases.sample(examples.cases, _MOST_ENCODED))
    features = Matrix(trained.preprocessor.encode(dataset, None if len(rows) == dataset.rows else rows)[0])
    data = TrainingSet(features, examples.labels[rows], examples.row_weights[rows])
    seen = sample(trained.preprocessor, dataset, present, examples)
    moving = watching.moving(trained.preprocessor.source, seen.series.columns, trained.time)
    sampling = sampling_of(seen, moving, examples.cases, None, has_groups=False)
    made = profile(trained.model, seen, examples, data, features.take, None, sampling)
    return replace(trained, target=replace(trained.target, shares=examples.shares), profile=made)


def _affordable(cells_a_row: int) -> int:
    return min(max(_MOST_CELLS // max(cells_a_row, 1), _LEAST_ROWS), _MOST_ROWS)
