"""Why a model gave a row its score."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from service.errors import InvalidInput
from service.models import abilities
from service.models.inspection import largest
from service.models.trained import TrainedModel
from service.schemas.models import ExplainFrom
from solvers.compute import threads
from solvers.core.attribution import attributor
from solvers.core.errors import Unsupported
from solvers.core.model import Attributes, Columns, Explainer, Explains
from solvers.matrix.arrays import Features, sparse_rows

_MOST_ROWS, _MOST_TERMS = 256, 2**22  # at a time
_explainers: WeakKeyDictionary[TrainedModel, tuple[Explainer, np.ndarray]] = WeakKeyDictionary()


class Method(NamedTuple):
    """A way to split scores into terms: one for each feature, or for each column."""

    split: Callable[[Features, np.ndarray], tuple[np.ndarray, Features]]  # as `Explains.explain`
    describe: Callable[[np.ndarray], list[tuple[str | int, str | None]]]  # as `Encoder.describe`
    terms: int
    rows_at_a_time: int = _MOST_ROWS


def is_from_average(trained: TrainedModel, asked: ExplainFrom | None) -> bool:
    """An estimate is costly, so a model that has nothing better gives one only when asked."""
    if asked:
        return asked == "average"
    return bool(trained.model.having(Attributes)) and not trained.model.having(Explains)


def method(trained: TrainedModel, asked: ExplainFrom | None) -> Method:
    encoder = trained.encoder
    abilities.check_one_score_a_class(trained)
    if not is_from_average(trained, asked):
        rows = min(1 + _MOST_TERMS // encoder.width, _MOST_ROWS) if encoder.stays_packed else _MOST_ROWS
        return Method(abilities.explainer_from_zero(trained).explain, encoder.describe, encoder.width, rows)
    if trained not in _explainers:
        _explainers[trained] = _explainer(trained)
    explainer, positions = _explainers[trained]
    return Method(
        partial(_from_average, explainer),
        lambda columns: [(encoder.column_name(at), None) for at in positions[columns].tolist()],
        len(positions),
        min(1 + _MOST_TERMS // len(positions), _MOST_ROWS),
    )


def _explainer(trained: TrainedModel) -> tuple[Explainer, np.ndarray]:
    """With the position of each of its columns."""
    positions, numbers = np.unique(trained.encoder.columns, return_inverse=True)
    average = abilities.profile(trained).average
    try:
        return attributor(trained.model).explainer(average, Columns(numbers, len(positions))), positions
    except Unsupported as error:
        raise InvalidInput("too_wide", f"explain: {error} POST /importances ranks the columns.") from None


def _from_average(
    explainer: Explainer, features: Features, chosen: np.ndarray
) -> tuple[np.ndarray, Features]:
    directions = (chosen[:, None] == np.arange(len(explainer.baseline))).astype(np.float64)
    return explainer.baseline[chosen], explainer.contributions(features, directions)


def explain(
    trained: TrainedModel, how: Method, features: Features, scores: np.ndarray, count: int
) -> Iterator[list[dict[str, Any]]]:
    """The largest contributions to each row's highest score, some rows at a time."""
    for rows in threads.chunks(len(scores), how.rows_at_a_time):
        yield list(_explanations(trained, how, features[rows], scores[rows], count))


def _explanations(
    trained: TrainedModel, how: Method, features: Features, scores: np.ndarray, count: int
) -> Iterator[dict[str, Any]]:
    highest = scores.argmax(axis=1)
    baselines, contributions = how.split(features, highest)
    rows = sparse_rows(contributions, np.float64)
    for row, (score, baseline) in enumerate(zip(highest.tolist(), baselines.tolist(), strict=True)):
        own = slice(*rows.indptr[row : row + 2])
        shown = largest(np.abs(rows.data[own]), count)
        terms, described = rows.data[own][shown], how.describe(rows.indices[own][shown])
        yield {
            "class": trained.classes[score - scores.shape[1]],
            "baseline": baseline,
            "contributions": [
                {"column": column, "level": level, "contribution": term}
                for (column, level), term in zip(described, terms.tolist(), strict=True)
            ],
            "remainder": float(scores[row, score] - baseline - terms.sum()),
        }
