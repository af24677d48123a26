"""How much worse a model gets when one column is shuffled (Breiman, 2001)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import counts_in, true_labels
from service.data.features.matrix import MatrixFeatures, fullest_columns
from service.data.levels import name_key
from service.data.matrix_dataset import GenotypeDataset, MatrixDataset
from service.data.messages import show
from service.data.shuffling import of_rows, shuffled
from service.errors import InvalidInput
from service.models.prediction import score
from service.models.trained import TrainedModel
from service.schemas.models import MOST_SHUFFLED, ImportancesRequest
from solvers.core import cases, metrics

_MOST_ROWS, _LEAST_ROWS, _MOST_SCORED_ROWS = 10_000, 500, 2_000_000


def shuffled_importances(
    trained: TrainedModel, dataset: Dataset, request: ImportancesRequest
) -> list[dict[str, Any]]:
    if isinstance(dataset, GenotypeDataset):
        raise InvalidInput(
            "unsupported",
            "Genotypes cannot be shuffled. A linear model's /coefficients rank its variants, as do a tree "
            "model's own importances.",
        )
    trained.encoder.encode(dataset, slice(0, 1))  # refuses a dataset that does not fit
    labels = true_labels(dataset, trained.target, trained.classes, request.label_map)
    columns, random = list(_columns(trained, dataset, request.columns)), np.random.default_rng(1)
    most = min(max(_MOST_SCORED_ROWS // (len(columns) * request.repeats), _LEAST_ROWS), _MOST_ROWS)
    rows = np.sort(cases.sample(counts_in(dataset, trained.count_column), most))
    sample, labels = of_rows(dataset, rows), labels[rows]

    def fault(of: Dataset) -> float:
        scores, _ = score(trained, of)
        if (chances := trained.model.probabilities(scores)) is None:
            return float(np.mean(trained.rule.answers(trained.model, scores) != labels))
        return float(metrics.log_losses(chances, labels).mean())

    unshuffled, orders = fault(sample), [random.permutation(len(rows)) for _ in range(request.repeats)]
    listed: list[dict[str, Any]] = []
    for column in columns:
        harms = [fault(shuffled(sample, column, order)) - unshuffled for order in orders]
        listed.append(
            {"column": column, "importance": float(np.mean(harms)), "deviation": float(np.std(harms))}
        )
    return sorted(listed, key=lambda each: -each["importance"])


def _columns(trained: TrainedModel, dataset: Dataset, asked: list[str | int] | None) -> Iterator[str | int]:
    source = trained.encoder.source
    if isinstance(source, MatrixFeatures):
        assert isinstance(dataset, MatrixDataset)
        if asked is None and source.columns > MOST_SHUFFLED:
            yield from fullest_columns(dataset.values, MOST_SHUFFLED).tolist()
            return
        for column in dict.fromkeys(range(source.columns) if asked is None else asked):
            if isinstance(column, str) or not 0 <= column < source.columns:
                raise InvalidInput(
                    "unknown_column",
                    f"columns: the model has the columns 0 to {source.columns - 1}, and not {show(column)}.",
                )
            yield column
        return
    names = {name_key(name): name for name, _ in trained.encoder.inputs}
    for key in dict.fromkeys(names if asked is None else (name_key(str(each)) for each in asked)):
        if key not in names:
            raise InvalidInput("unknown_column", f"columns: {show(key)} is not one of the model's inputs.")
        yield names[key]
