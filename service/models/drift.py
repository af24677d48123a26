"""How far a dataset's columns, and the model's scores for it, have moved from those of training."""

from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import units_of
from riskmin.service.data.features.source import UNSEEN
from riskmin.service.models import abilities, chance, watching
from riskmin.service.models.histograms import Histograms, stability, totals
from riskmin.service.models.prediction import score
from riskmin.service.models.profile import score_series
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.compute import threads
from riskmin.solvers.core.cases import some_rows
from riskmin.solvers.core.results import Notice

_CELLS_AT_ONCE = 2**22


def drift(trained: TrainedModel, dataset: Dataset) -> dict[str, Any]:
    profile = abilities.profile(trained)
    inputs = profile.inputs
    scores, warnings = score(trained, dataset)
    counted = trained.count_column  # a row without a label counts too
    cases = counts_in(dataset, counted) if counted else np.ones(dataset.rows, np.int64)
    source, watch = trained.preprocessor.source, watching.Watch.of(trained)
    counts, unseen = np.zeros(inputs.shares.shape), np.zeros(len(inputs.shares))
    # The verdict is of a sample, as the log's is, so that memory does not grow with the rows.
    chosen, sampled = np.zeros(dataset.rows, bool), []
    chosen[some_rows(cases, watching.MOST_ROWS)] = True
    for rows in threads.chunks(dataset.rows, 1 + _CELLS_AT_ONCE // len(counts)):
        threads.check()
        series = source.series(dataset, rows, inputs.columns)
        counts += totals(inputs.marks, series, cases[rows])
        unseen[series.are_levels] += (series.values[series.are_levels] == UNSEEN) @ cases[rows]
        if chosen[rows].any():
            sampled.append(watching.bins_of(trained, series.of_rows(np.flatnonzero(chosen[rows]))))
    groups = None
    if trained.group and isinstance(table := source.named(dataset), TableDataset):
        column = table.find(trained.group)
        groups = units_of(table, column)[chosen] if column else None
    watch = watch if groups is None else watch.with_known_groups()
    drifted = set(watch.drifted(np.vstack(sampled), groups, chance.level(chance.DAY), cases[chosen]))

    by_series = {
        "psi": stability(inputs.shares, counts),
        "missing": counts[:, -1] / cases.sum(),
        "training_missing": inputs.shares[:, -1],
        "unseen": unseen / cases.sum(),
    }
    _, owners, sizes = np.unique(inputs.columns, return_inverse=True, return_counts=True)
    by_column = {name: np.bincount(owners, figures) / sizes for name, figures in by_series.items()}
    columns = [
        {"column": watch.names[at], "drifted": watch.names[at] in drifted}
        | {name: float(figures[at]) for name, figures in by_column.items()}
        for at in np.argsort(-by_column["psi"], kind="stable")
    ]
    # A model is surer of its own training rows than of others. Scores like those of either have not drifted.
    of_scores = min(_score_stability(each, scores, cases) for each in (profile.scores, profile.held_scores))
    if trained.curves is None and of_scores > watching.CALM:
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
    return float(stability(usual.shares, counts).mean())
