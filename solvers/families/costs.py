"""Whether a job fits in its memory and its time, by estimates, and what smaller job would."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import FAMILIES, resolve
from riskmin.solvers.objective.multiclass import score_count

_LEAST_ALLOWED_SECONDS = 0.5  # so that a small job is never cut down, however short its time
_MOST_HALVINGS = 5  # of an option, before rows are left out
_LEAST_ROWS, _LEAST_ROWS_A_CLASS = 200, 5
_USUAL_FITS = 6
_BYTES_A_SCORE, _CANDIDATES_KEPT = 24.0, 5
_BYTES_A_PAIR = 48.0  # of classes: the confusion matrix as arrays and as JSON, or the intercepts' Hessian


class Reduction(NamedTuple):
    """A job that has time to learn something."""

    settings: FitSettings
    advice: str | None  # how a user would ask for these settings, if they are not the user's own
    share: float  # of the rows


def memory(settings: FitSettings, size: Size) -> float:
    """Bytes, roughly: to fit, or else to score the training rows and the held-out ones and make figures."""
    scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
    kept = 1 if settings.family in FAMILIES else _CANDIDATES_KEPT
    kept += 2 * (settings.tags and settings.calibrate)  # each held-out score then becomes a row
    judging = _BYTES_A_SCORE * scores * (size.rows * (not size.is_sharded) + 2 * kept * size.held_rows)
    fitting = MODEL_TYPES[settings.family].memory(settings, size)
    features = size.fits * size.feature_bytes + size.encoder_bytes
    return max(fitting, judging) + features + _BYTES_A_PAIR * size.classes**2


def lack_of_memory(settings: FitSettings, size: Size, limit: float) -> str:
    """The refusal of a job that needs more than `limit`."""
    advice = [
        next((each.advice for each in way if memory(each.settings, size) <= limit), None)
        for way in MODEL_TYPES[settings.family].cheaper_settings(settings)
    ]
    plainest = ConvexSettings()  # which chooses lambda on folds, unless that is given
    with_folds = size._replace(fits=max(size.fits, _USUAL_FITS), held_rows=max(size.held_rows, size.rows))
    if memory(plainest, size if settings.strengths else with_folds) <= limit:
        advice.append(f"model {plainest.family}")
    with_holdout = size._replace(fits=min(size.fits, 2), held_rows=min(size.held_rows, size.rows // 5))
    if memory(settings, with_holdout) <= limit:
        advice.append("validation.fraction 0.2")
    needs = memory(settings, size)
    return (
        f"This job needs about {needs / 1e9:.3g} GB, and a job may use {limit / 1e9:.3g} GB. "
        f"These would fit: {'; '.join(filter(None, advice)) or 'fewer rows, columns or classes'}."
    )


def within_time(settings: FitSettings, size: Size) -> Reduction:
    """The job itself, unless its first useful model would take over half of `max_seconds`.

    Nothing here is timed, so that every worker comes to the same answer.
    """
    family, allowed = FAMILIES[settings.family], max(settings.max_seconds / 2, _LEAST_ALLOWED_SECONDS)
    least_rows, share = max(_LEAST_ROWS, _LEAST_ROWS_A_CLASS * size.classes), 1.0
    while True:
        own, costs = size.of_share(share) if share < 1 else size, []
        for advice, smaller in _alternatives(settings, size.classes):
            reduction = Reduction(smaller, advice, share)
            costs.append((own.encoder_work + own.encoding_work + family.cost(smaller, own).first, reduction))
            if costs[-1][0] <= allowed * PACE:
                return reduction
        if own.rows < 2 * least_rows:
            return min(costs, key=lambda each: each[0])[1]
        share /= 2


def _alternatives(settings: FitSettings, classes: int) -> Iterator[tuple[str | None, FitSettings]]:
    yield None, settings
    for way in FAMILIES[settings.family].cheaper_settings(settings):
        for advice, smaller in islice(way, _MOST_HALVINGS):
            with suppress(Unsupported):
                yield advice, resolve(smaller, classes)
