"""How far a dataset's columns, and the model's scores for it, have moved from those of training."""

from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import counts_in
from service.data.features.readings import UNSEEN
from service.models import abilities
from service.models.histograms import totals
from service.models.prediction import score
from service.models.profile import input_readings, score_readings
from service.models.trained import TrainedModel
from solvers.compute import threads

_PART_CELLS = 2**22


def drift(trained: TrainedModel, dataset: Dataset) -> dict[str, Any]:
    inputs, of_scores, _ = abilities.profile(trained)
    scores, warnings = score(trained, dataset)
    cases = counts_in(dataset, trained.count_column)
    counts, score_counts = np.zeros(inputs.shares.shape), np.zeros(of_scores.shares.shape)
    unseen = np.zeros(len(counts))
    for rows in threads.chunks(dataset.rows, 1 + _PART_CELLS // (len(counts) + len(score_counts))):
        threads.check()
        readings = input_readings(trained.encoder, dataset, rows, inputs.columns)
        counts += totals(inputs.marks, readings, cases[rows])
        unseen[readings.are_levels] += (readings.values[readings.are_levels] == UNSEEN) @ cases[rows]
        score_counts += totals(of_scores.marks, score_readings(scores[rows]), cases[rows])

    by_series = {
        "psi": inputs.stability(counts),
        "missing": counts[:, -1] / cases.sum(),
        "training_missing": inputs.shares[:, -1],
        "unseen": unseen / cases.sum(),
    }
    positions, owners, sizes = np.unique(inputs.columns, return_inverse=True, return_counts=True)
    by_column = {name: np.bincount(owners, figures) / sizes for name, figures in by_series.items()}
    columns = [
        {"column": trained.encoder.column_name(int(positions[at]))}
        | {name: float(figures[at]) for name, figures in by_column.items()}
        for at in np.argsort(-by_column["psi"], kind="stable")
    ]
    return {
        "rows": int(cases.sum()),
        "columns": columns,
        "predictions": {"psi": float(of_scores.stability(score_counts).mean())},
        "warnings": [notice.shown() for notice in warnings],
    }
