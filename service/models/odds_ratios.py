"""Which models have odds ratios. They are worked out in training: see describing/odds_ratios.py."""

from typing import Any

from riskmin.service.errors import Conflict
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.convex.likelihood import MOST_WEIGHTS
from riskmin.solvers.core.model import HasCoefficients


def odds_ratios(trained: TrainedModel) -> dict[str, Any]:
    """The API's `OddsRatios`, with all its items."""
    if cause := obstacle(trained):
        raise Conflict("no_odds_ratios", cause)
    if trained.odds_ratios is None:
        raise Conflict(
            "no_odds_ratios",
            "This model was stored by an earlier release, which kept no standard errors. Train it again.",
        )
    if isinstance(trained.odds_ratios, str):
        raise Conflict(
            "no_odds_ratios",
            "This fit stopped short of its optimum, where odds ratios would be false. Train it again with a "
            "larger max_seconds, and without max_epochs or `solver`.",
        )
    return trained.odds_ratios


def obstacle(trained: TrainedModel) -> str | None:
    """Why a model of this kind has none, and what to train."""
    model, settings, own = trained.model, trained.settings, trained.preprocessor
    weights = (own.width + 1) * model.score_count
    obstacles = {
        'Odds ratios are those of a logistic regression. Train model "linear" with loss "logistic" and '
        'penalty "none".': not model.having(HasCoefficients) or settings.loss != "logistic",
        "A penalty shrinks the weights, so intervals and p-values for them would be false. Train with "
        'penalty "none", and without lambda, C or a constraint.': not settings.is_unpenalised,
        "Odds ratios are for classes, and not for tags. Train on one tag as a column of two classes.": (
            model.tags
        ),
        "Its scores were fitted apart, so they are not the log odds of one model. Train with "
        '`multiclass` "softmax".': model.classes > 2 and settings.multiclass != "softmax",
        "Calibration changes the odds that the weights give. Train without `calibrate`.": settings.calibrate,
        "The features of a text or of an encoder have no unit to give a ratio for. Train without them, by "
        '`ignore` or encoder "none".': own.reads_text or own.encodes_pictures,
        "Deskewing mixes the pixels, so none has a ratio of its own. Train without it.": own.deskew,
        "With this scaling, one more unit of a column has no fixed effect. Leave `scale` at its default.": (
            own.scale in ("robust", "unit_rows")
        ),
        f"Odds ratios are worked out for up to {MOST_WEIGHTS} weights, and this model has {weights}. Train "
        "with fewer columns, levels or classes.": weights > MOST_WEIGHTS,
    }
    return next((cause for cause, holds in obstacles.items() if holds), None)
