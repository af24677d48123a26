"""A model's mean score when a column has the same value in every row (Friedman, 2001)."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset
from riskmin.service.data.datasets.roles import check_total, weights_in
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.matrices import Features, csr
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.models import abilities
from riskmin.service.models.effects import Grid, heading, shown
from riskmin.service.models.prediction import score
from riskmin.service.models.rescoring import Rescorer, positions
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.effects import MOST_EFFECTS, MOST_PAIRS, EffectsRequest
from riskmin.solvers.core import cases
from riskmin.solvers.matrix.arrays import dense

_MOST_ROWS = 1000
_MOST_VALUES = {1: 24, 2: 10}  # of each column, by the number of columns in the effect
_WITHOUT_VALUES = ("text", "vector")


def partial_dependence(
    trained: TrainedModel,
    dataset: Dataset,
    request: EffectsRequest,
    weight: str | None,
    most_rows: int = _MOST_ROWS,
) -> dict[str, Any]:
    """`weight` is the column of row weights that the model was trained with."""
    if isinstance(dataset, GenotypeDataset):
        raise InvalidInput(
            "unsupported", "Genotypes have no partial dependence. A linear model has GET /effects."
        )
    abilities.check_telling_columns(trained, "effects")
    source, asked = trained.preprocessor.source, _asked(trained, request.columns)
    dataset = source.named(dataset)
    check_total(weights := weights_in(dataset, weight))
    rows, weights = cases.weighted_sample(weights, most_rows)
    scores, warnings = score(trained, sample := dataset.of_rows(rows))
    series = source.series(sample, None, np.unique(np.concatenate(asked)))
    mean, rescorer = partial(np.average, axis=0, weights=weights), Rescorer(trained, sample)
    intercept = mean(scores)

    @cache
    def parts(encoding: Preprocessor, column: int) -> dict[str | None, ColumnPart]:
        return {each.name: each for each in encoding.source.parts(np.flatnonzero(encoding.columns == column))}

    def grids(column: int, most: int) -> list[Grid]:
        """A blend's members may differ in the parts that they take."""
        own = {name: part for each in rescorer.encodings for name, part in parts(each, column).items()}
        (cells,) = series.values[series.columns == column]
        return [Grid(part, column, _cells(part, cells, weights, most)) for part in own.values()]

    def fixed(
        own: Sequence[Grid], cells: Sequence[float], encoding: Preprocessor, values: Features
    ) -> Features:
        for grid, cell in zip(own, cells, strict=True):
            if part := parts(encoding, grid.column).get(grid.part.name):
                values = _with_cell(values, part, cell)
        return values

    def effect(own: Sequence[Grid]) -> dict[str, Any]:
        settings = product(*(grid.cells for grid in own))
        table = (
            np.array([mean(rescorer.scores(partial(fixed, own, cells))) for cells in settings]) - intercept
        )
        return shown(trained, own, table.reshape(*(len(grid.cells) for grid in own), len(intercept)))

    items: list[dict[str, Any]] = []
    for columns in asked:
        by_column = [grids(column, _MOST_VALUES[len(columns)]) for column in columns]
        if len(columns) > 1:  # a date stands in a pair by its days alone
            by_column = [own[:1] for own in by_column]
        items += map(effect, product(*by_column))
    notices = [notice.shown() for notice in warnings]
    return heading(trained, intercept) | {
        "items": items,
        "next": None,
        "rows": len(rows),
        "warnings": notices,
    }


def _asked(trained: TrainedModel, columns: list[Any] | None) -> list[tuple[int, ...]]:
    """The positions of each effect's columns."""
    source = trained.preprocessor.source
    barred = {at: each for at, each in enumerate(source.inputs) if each.type in _WITHOUT_VALUES}
    if columns is None and source.columns - len(barred) > MOST_EFFECTS:
        message = f"columns: the model has over {MOST_EFFECTS}, so name some. POST /importances ranks them."
        raise InvalidInput("too_wide", message)
    asked: list[tuple[int, ...]]
    if columns is None:
        asked = [(at,) for at in range(source.columns) if at not in barred] or [(0,)]
    else:
        entries = (each if isinstance(each, list) else [each] for each in columns)
        asked = list(dict.fromkeys(tuple(positions(trained, each)) for each in entries))
    if sum(len(each) > 1 for each in asked) > MOST_PAIRS:
        raise InvalidInput("too_wide", f"columns: at most {MOST_PAIRS} may be pairs.")
    for own in asked:
        if len(set(own)) < len(own):
            message = f"columns: {show(source.column_name(own[0]))} is paired with itself. Name it alone."
            raise InvalidInput("invalid_request", message)
        if column := next((barred[at] for at in own if at in barred), None):
            raise InvalidInput(
                "unsupported",
                f"columns: {show(column.name)} is a {column.type}, which has no one value to vary. POST "
                "/importances says how much it matters.",
            )
    return asked


def _cells(part: ColumnPart, found: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Some of the numbers `found`, or the commonest levels, or all of a calendar's."""
    if part.levels is None:
        # Of the distinct ones, since the quantiles of a column that is mostly 0 would all be 0.
        distinct = np.unique(found[~np.isnan(found)])
        cells = distinct[np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(np.intp)]
    elif part.name:
        cells = np.arange(len(part.levels))
    else:
        totals = np.bincount(found[found >= 0].astype(np.intp), weights[found >= 0], len(part.levels))
        cells = np.sort(np.argsort(-totals, kind="stable")[:most])
    return part.with_missing(cells)


def _with_cell(values: Features, part: ColumnPart, cell: float) -> Features:
    """A copy in which every row has it. Even 0 is stored for a number, so that scaling can centre it."""
    row = dense(part.encode(np.array([cell])), np.float64)
    if isinstance(values, np.ndarray):
        values = values.astype(np.float64)
        values[:, part.features] = row
        return values
    new = row[0].nonzero()[0] if part.one_hot else np.arange(part.width)
    old, height = values.tocoo(), values.shape[0]
    kept = (old.col < part.features.start) | (old.col >= part.features.stop)
    rows = np.r_[old.row[kept], np.arange(height).repeat(len(new))]
    features = np.r_[old.col[kept], np.tile(part.first + new, height)]
    whole = sparse.csr_array(
        (np.r_[old.data[kept], np.tile(row[0, new], height)], (rows, features)), old.shape
    )
    return csr(whole.data, whole.indices, whole.indptr, values.shape[1])
