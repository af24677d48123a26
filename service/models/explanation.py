"""Why a model gave a row its score."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import InvalidInput
from riskmin.service.models import abilities
from riskmin.service.models.inspection import largest
from riskmin.service.models.prediction import Asked, encoded
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.predictions import ExplainFrom
from riskmin.solvers.compute import threads
from riskmin.solvers.core.attribution import attributor
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Columns, HasCoefficients
from riskmin.solvers.matrix.arrays import Features, sparse_rows

MOST_ROWS, _MOST_TERMS = 256, 2**22  # at a time

Terms = tuple[float, np.ndarray, np.ndarray]  # one row's baseline, and its terms' numbers and values
Described = list[tuple[str | int, str | None]]  # as `Preprocessor.describe` gives


class Attribution(NamedTuple):
    """A way to split scores into terms."""

    # From features, each row's chosen score and a count. Only so many of the largest terms need be there.
    split: Callable[[Features, np.ndarray, int], Iterator[Terms]]
    describe: Callable[[np.ndarray], Described]
    terms: int
    rows_at_a_time: int


_from_average: WeakKeyDictionary[TrainedModel, Attribution] = WeakKeyDictionary()


def attribution(trained: TrainedModel, asked: ExplainFrom | None) -> Attribution:
    preprocessor, is_linear = trained.preprocessor, trained.model.having(HasCoefficients)
    abilities.check_one_score_a_class(trained)
    abilities.check_telling_columns(trained, "explain")
    if asked == "zero" or (asked is None and is_linear and not trained.profile):  # then no average is known
        split = partial(_from_zero, *abilities.explained_from_zero(trained).coefficients())
        return Attribution(split, preprocessor.describe, preprocessor.width, _rows_from_zero(preprocessor))
    if trained not in _from_average:
        _from_average[trained] = (_of_linear if is_linear else _of_any)(trained)
    return _from_average[trained]


def _rows_from_zero(preprocessor: Preprocessor) -> int:
    return min(1 + _MOST_TERMS // preprocessor.width, MOST_ROWS) if preprocessor.stays_packed else MOST_ROWS


def _from_zero(
    coef: np.ndarray, intercept: np.ndarray, features: Features, chosen: np.ndarray, count: int
) -> Iterator[Terms]:
    """A term is a feature times its weight."""
    rows = sparse_rows(features, np.float64)
    for row, score in enumerate(chosen.tolist()):
        own = slice(*rows.indptr[row : row + 2])
        yield float(intercept[score]), rows.indices[own], rows.data[own] * coef[rows.indices[own], score]


def _of_linear(trained: TrainedModel) -> Attribution:
    """A term for each column, and after those one for each word. A row costs as much as it has entries."""
    coef, intercepts = trained.model.having(HasCoefficients).coefficients()
    preprocessor, means = trained.preprocessor, abilities.profile(trained).average["means"]
    positions, firsts, numbers = np.unique(preprocessor.columns, return_index=True, return_inverse=True)
    is_word = np.isin(
        preprocessor.columns, [at for at, (_, kind) in enumerate(preprocessor.inputs) if kind == "text"]
    )
    if encoder := preprocessor.source.encoder:  # its outputs come first, and mean nothing one by one
        is_word &= np.arange(len(numbers)) - firsts[numbers] >= ENCODERS[encoder].width

    @lru_cache(1 + _MOST_TERMS // len(positions))
    def by_column(score: int) -> np.ndarray:
        """What the average row adds to the intercept."""
        return np.bincount(numbers, means * coef[:, score])

    def usual(score: int, columns: np.ndarray) -> np.ndarray:
        if len(positions) == len(numbers):  # as in a matrix, which may be too wide to keep every score's
            return means[firsts[columns]] * coef[firsts[columns], score]
        return by_column(score)[columns]

    @cache
    def total_and_largest(score: int, most: int) -> tuple[float, np.ndarray]:
        return float(by_column(score).sum()), largest(np.abs(by_column(score)), most).copy()

    def split(features: Features, chosen: np.ndarray, count: int) -> Iterator[Terms]:
        from_zero = _from_zero(coef, intercepts, features, chosen, count)
        for score, (intercept, entries, terms) in zip(chosen.tolist(), from_zero, strict=True):
            entries, terms = entries[terms != 0], terms[terms != 0]
            most = min(2 ** (count + len(entries)).bit_length(), len(positions))  # rounded, to be cached
            total, ranked = total_and_largest(score, most)
            words = entries[among := is_word[entries]]
            of_words = terms[among] - means[words] * coef[words, score]
            terms[among] -= of_words  # so a text's column keeps only the term of the words that it lacks
            # A column without an entry has the same term in every row, so only the largest of those matter.
            columns = np.union1d(numbers[entries], ranked[: count + len(entries)])
            own = np.bincount(np.searchsorted(columns, numbers[entries]), terms, len(columns))
            values = np.concatenate([own - usual(score, columns), of_words])
            yield intercept + total, np.concatenate([columns, len(positions) + words]), values

    def describe(terms: np.ndarray) -> Described:
        words = terms[terms >= len(positions)] - len(positions)
        named = iter(preprocessor.describe(words) if len(words) else ())
        return [
            (preprocessor.source.column_name(int(positions[at])), None)
            if at < len(positions)
            else next(named)
            for at in terms.tolist()
        ]

    return Attribution(split, describe, len(positions) + int(is_word.sum()), _rows_from_zero(preprocessor))


def _of_any(trained: TrainedModel) -> Attribution:
    """A term for each column."""
    preprocessor, average = trained.preprocessor, abilities.profile(trained).average
    positions, numbers = np.unique(preprocessor.columns, return_inverse=True)
    try:
        explainer = attributor(trained.model).explainer(average, Columns(numbers, len(positions)))
    except Unsupported as error:
        raise InvalidInput("too_wide", f"explain: {error} POST /importances ranks the columns.") from None

    def split(features: Features, chosen: np.ndarray, count: int) -> Iterator[Terms]:
        directions = (chosen[:, None] == np.arange(len(explainer.baseline))).astype(np.float64)
        terms = explainer.contributions(features, directions)
        return zip(explainer.baseline[chosen].tolist(), repeat(np.arange(len(positions))), terms)

    def describe(terms: np.ndarray) -> Described:
        return [(preprocessor.source.column_name(at), None) for at in positions[terms].tolist()]

    return Attribution(split, describe, len(positions), min(1 + _MOST_TERMS // len(positions), MOST_ROWS))


def explain(
    trained: TrainedModel, how: Attribution, asked: Asked, scores: np.ndarray, count: int, positive: int
) -> Iterator[list[dict[str, Any]]]:
    """The largest contributions to each row's highest score, or for `positive`, some rows at a time."""
    sign = 1.0 if positive else -1.0

    def explained(row_scores: np.ndarray, chosen: int, split: Terms) -> dict[str, Any]:
        baseline, numbers, values = split
        shown = largest(np.abs(values), count)
        terms = sign * values[shown]
        return {
            "class": trained.classes[positive if len(row_scores) < len(trained.classes) else chosen],
            "baseline": sign * baseline,
            "contributions": [
                {"column": column, "level": level, "contribution": term}
                for (column, level), term in zip(how.describe(numbers[shown]), terms.tolist(), strict=True)
            ],
            "remainder": float(sign * (row_scores[chosen] - baseline) - terms.sum()),
        }

    for rows, features, _ in encoded(trained, asked):
        for some in threads.chunks(len(own := scores[rows]), how.rows_at_a_time):
            highest = own[some].argmax(axis=1)
            yield list(map(explained, own[some], highest, how.split(features[some], highest, count)))
