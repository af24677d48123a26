"""How far a dataset's columns, and the model's scores for it, have moved from those of training."""

from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.features.source import UNSEEN
from riskmin.service.models import abilities
from riskmin.service.models.histograms import Histograms, totals
from riskmin.service.models.prediction import score
from riskmin.service.models.profile import score_series
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

_CELLS_AT_ONCE = 2**22
_CALM = 0.1


def drift(trained: TrainedModel, dataset: Dataset) -> dict[str, Any]:
    profile = abilities.profile(trained)
    inputs = profile.inputs
    scores, warnings = score(trained, dataset)
    counted = trained.count_column  # a row without a label counts too
    cases = counts_in(dataset, counted) if counted else np.ones(dataset.rows, np.int64)
    counts, unseen = np.zeros(inputs.shares.shape), np.zeros(len(inputs.shares))
    for rows in threads.chunks(dataset.rows, 1 + _CELLS_AT_ONCE // len(counts)):
        threads.check()
        series = trained.preprocessor.source.series(dataset, rows, inputs.columns)
        counts += totals(inputs.marks, series, cases[rows])
        unseen[series.are_levels] += (series.values[series.are_levels] == UNSEEN) @ cases[rows]

    by_series = {
        "psi": inputs.stability(counts),
        "missing": counts[:, -1] / cases.sum(),
        "training_missing": inputs.shares[:, -1],
        "unseen": unseen / cases.sum(),
    }
    positions, owners, sizes = np.unique(inputs.columns, return_inverse=True, return_counts=True)
    by_column = {name: np.bincount(owners, figures) / sizes for name, figures in by_series.items()}
    columns = [
        {"column": trained.preprocessor.source.column_name(int(positions[at]))}
        | {name: float(figures[at]) for name, figures in by_column.items()}
        for at in np.argsort(-by_column["psi"], kind="stable")
    ]
    # A model is surer of its own training rows than of others. Scores like those of either have not drifted.
    of_scores = min(_score_stability(each, scores, cases) for each in (profile.scores, profile.held_scores))
    if trained.curves is None and of_scores > _CALM:
        message = (
            "The scores could be compared only with those of training rows, of which a model is surer. So "
            "their psi may be high without any drift. Judge by the columns' psi, which is not affected."
        )
        warnings = [*warnings, Notice("no_held_out_scores", message)]
    return {
        "rows": int(cases.sum()),
        "columns": columns,
        "predictions": {"psi": of_scores},
        "warnings": [notice.shown() for notice in warnings],
    }


def _score_stability(usual: Histograms, scores: np.ndarray, cases: np.ndarray) -> float:
    chunks = threads.chunks(len(scores), 1 + _CELLS_AT_ONCE // len(usual.marks))
    counts = np.sum([totals(usual.marks, score_series(scores[rows]), cases[rows]) for rows in chunks], axis=0)
    return float(usual.stability(counts).mean())
