"""How much worse a model gets when one column is shuffled (Breiman, 2001)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.features.matrix import fullest_columns
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.matrices import Features, csr
from riskmin.service.errors import InvalidInput
from riskmin.service.models import abilities
from riskmin.service.models.prediction import encoded, score
from riskmin.service.models.rescoring import Rescorer, positions
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.importances import MOST_SHUFFLED, ImportancesRequest
from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases, metrics, tagging
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.matrix.arrays import sparse_rows

# From a column and some orders of the rows, to the scores under each order.
Shuffle = Callable[[int, list[np.ndarray]], Iterator[np.ndarray]]

_MOST_ROWS, _LEAST_ROWS, _MOST_SCORED_ROWS = 10_000, 500, 2_000_000


def shuffled_importances(
    trained: TrainedModel, dataset: Dataset, request: ImportancesRequest, most_rows: int = _MOST_ROWS
) -> list[dict[str, Any]]:
    if isinstance(dataset, GenotypeDataset):
        raise InvalidInput(
            "unsupported",
            "Genotypes cannot be shuffled. GET /coefficients ranks a linear model's variants, as do a tree "
            "model's own importances.",
        )
    abilities.check_telling_columns(trained, "importances")
    dataset = trained.preprocessor.source.named(dataset)
    trained.preprocessor.encode(dataset, slice(0, 1))  # refuses a dataset that does not fit
    labels = trained.target.labels_in(dataset, request.label_map)
    columns, random = _columns(trained, dataset, request.columns), np.random.default_rng(1)
    most = min(max(_MOST_SCORED_ROWS // (len(columns) * request.repeats), _LEAST_ROWS), most_rows)
    rows = np.sort(cases.sample(counts_in(dataset, trained.count_column), most))
    sample, labels = dataset.of_rows(rows), labels[rows]

    def loss(scores: np.ndarray) -> float:
        if (probabilities := trained.model.probabilities(scores)) is None:
            return float(tagging.differ(trained.target.rule.answers(trained.model, scores), labels).mean())
        return float(metrics.log_losses(probabilities, labels).mean())

    preprocessor, (scores, _) = trained.preprocessor, score(trained, sample)
    is_sum = trained.model.having(HasCoefficients) and not (
        preprocessor.deskew or preprocessor.scale == "unit_rows"
    )
    shuffle = _by_terms(trained, sample, columns, scores) if is_sum else _anew(trained, sample)
    unshuffled, orders = loss(scores), [random.permutation(len(rows)) for _ in range(request.repeats)]
    listed: list[dict[str, Any]] = []
    for column in columns:
        threads.check()
        harms = [loss(each) - unshuffled for each in shuffle(column, orders)]
        name = preprocessor.source.column_name(column) if preprocessor.inputs else column
        listed.append(
            {"column": name, "importance": float(np.mean(harms)), "deviation": float(np.std(harms))}
        )
    return sorted(listed, key=lambda each: -each["importance"])


def _by_terms(trained: TrainedModel, sample: Dataset, columns: list[int], scores: np.ndarray) -> Shuffle:
    """Where a score is a sum of one term for each column, only that term changes."""
    coef, _ = trained.model.having(HasCoefficients).coefficients()
    features = np.flatnonzero(np.isin(trained.preprocessor.columns, columns))
    features = features[np.argsort(trained.preprocessor.columns[features], kind="stable")]
    owners = trained.preprocessor.columns[features].astype(np.intp)
    chunks = [sparse_rows(chunk[:, features], np.float64) for _, chunk, _ in encoded(trained, sample)]
    values = sparse.vstack(chunks, format="csc")

    def shuffle(column: int, orders: list[np.ndarray]) -> Iterator[np.ndarray]:
        own = slice(*np.searchsorted(owners, [column, column + 1]))
        terms = values[:, own] @ coef[features[own]]
        return (scores + (terms[order] - terms) for order in orders)

    return shuffle


def _anew(trained: TrainedModel, sample: Dataset) -> Shuffle:
    rescorer = Rescorer(trained, sample)

    def change(column: int, order: np.ndarray, encoding: Preprocessor, values: Features) -> Features:
        return shuffled(values, np.flatnonzero(encoding.columns == column), order)

    return lambda column, orders: (rescorer.scores(partial(change, column, order)) for order in orders)


def _columns(trained: TrainedModel, dataset: Dataset, asked: list[str | int] | None) -> list[int]:
    source = trained.preprocessor.source
    if asked is not None:
        return list(dict.fromkeys(positions(trained, asked)))
    if isinstance(dataset, MatrixDataset) and source.columns > MOST_SHUFFLED:
        return fullest_columns(dataset.values, MOST_SHUFFLED).tolist()
    return list(range(source.columns))


def shuffled(values: Features, features: np.ndarray, order: np.ndarray) -> Features:
    """Each row gets these features from the row that `order` has in its place. Stored zeros stay stored."""
    if isinstance(values, np.ndarray):
        values = values.copy()
        values[:, features] = values[np.ix_(order, features)]
        return values
    entries = values.tocoo()
    rows = np.where(np.isin(entries.col, features), np.argsort(order)[entries.row], entries.row)
    moved = sparse.csr_array((entries.data, (rows, entries.col)), entries.shape)
    return csr(moved.data, moved.indices, moved.indptr, values.shape[1])
