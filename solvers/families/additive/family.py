"""The additive family: the linear family's problem, on curves of each column and tables of a few pairs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from riskmin.solvers.convex.family import ConvexFamily
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import CheaperSettings, Cost, Offer, Size
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.additive.options import (
    MOST_LEVELS,
    MOST_MONOTONE,
    MOST_SHAPES_OF_PAIR,
    MOST_SPARSE_COLUMNS,
    USUAL_PAIRS,
    AdditiveOptions,
    paired_knots,
)
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.convex.fitter import Fitter
    from riskmin.solvers.core.folds import TrainingSet

_CHOICES = {"loss": ["logistic"], "penalty": ["l2"], "multiclass": ["softmax"]}


class AdditiveFamily(ConvexFamily):
    name = "additive"
    Options = AdditiveOptions
    choices = _CHOICES
    fields = (*choices, "lambda", "C", "epsilon", "max_epochs", "validation.metric")
    offers = (Offer("logistic", "l2", certified=True),)
    fields_for_levels = ("additive.pairs",)
    raw_columns = True
    takes_tags = False

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.additive.model import AdditiveModel

        return AdditiveModel

    def fitters(self, settings: ConvexSettings, run: Run) -> Callable[["TrainingSet", Run], "Fitter"]:
        from riskmin.solvers.families.additive.fitter import AdditiveFitter

        return lambda data, run: AdditiveFitter(data, settings, run)

    def resolve(self, settings: ConvexSettings, classes: int) -> ConvexSettings:
        settings.check_strength()
        options = settings.options
        if settings.lam == 0:
            raise Unsupported("model additive needs lambda above 0, which is what keeps its curves smooth.")
        if options.monotone and classes > 2:
            raise Unsupported(f"additive.monotone is for two classes, and there are {classes}. Leave it out.")
        if (count := len(options.monotone or ())) > MOST_MONOTONE:
            raise Unsupported(
                f"additive.monotone takes up to {MOST_MONOTONE} columns, and names {count}. Name fewer, or "
                "use boosting.monotone."
            )
        for first, second in options.listed_pairs:
            if first == second:
                raise Unsupported(f"additive.pairs pairs {first!r} with itself. Name two columns.")
            if monotone := {first, second} & set(options.monotone or ()):
                raise Unsupported(
                    f"additive.pairs names {min(monotone)!r}, which would then not be monotone. Leave it out "
                    "of additive.pairs or of additive.monotone."
                )
        return settings

    def named_columns(self, settings: ConvexSettings) -> dict[str, str]:
        paired = (name for pair in settings.options.listed_pairs for name in pair)
        monotone = settings.options.monotone or ()
        return dict.fromkeys(paired, "additive.pairs") | dict.fromkeys(monotone, "additive.monotone")

    def memory(self, settings: ConvexSettings, size: Size) -> float:
        scores = score_count(size.classes, in_pairs=False)
        of_bases = _curves(size) * (20_000 + 1000 * scores) + _levels(size) * (600 + 300 * scores)
        of_rows = size.rows * (30.0 * _entries(settings, size) + 100.0 * scores)
        # A pair's shapes are dense. One fit at a time learns their scales, and each keeps some of them.
        knots = paired_knots(size.rows)
        of_pairs = _pairs(settings, size) * min(knots**2, MOST_SHAPES_OF_PAIR) * (knots + 1) ** 2
        return size.fits * (of_rows + of_bases + 10.0 * of_pairs) + 30.0 * of_pairs

    def cost(self, settings: ConvexSettings, size: Size) -> Cost:
        scores = score_count(size.classes, in_pairs=False)
        a_pass = size.rows * (_entries(settings, size) * (1 + scores / 4) + 20 * scores) + 3e5
        of_bases, of_bounds = 5e5 * _curves(size), 2000 * len(settings.options.monotone or ()) ** 3
        first, whole = 20 * a_pass + of_bounds, 200 * a_pass + 5 * of_bounds
        return Cost(of_bases + first, size.fits * (of_bases + whole))

    def cheaper_settings(self, settings: ConvexSettings) -> Iterator[Iterator[CheaperSettings]]:
        if settings.options.pairs:
            without = replace(settings, options=replace(settings.options, pairs=0))
            yield iter([CheaperSettings("additive.pairs 0", without)])


def _curves(size: Size) -> float:
    return min(size.width, size.entries / size.rows + MOST_SPARSE_COLUMNS)


def _levels(size: Size) -> float:
    return min(size.levels, size.width * min(size.rows, MOST_LEVELS))


def _pairs(settings: ConvexSettings, size: Size) -> int:
    pairs = settings.options.pairs
    if isinstance(pairs, list):
        return len(pairs)
    return min(size.width, USUAL_PAIRS) if pairs == "auto" else min(pairs, math.comb(size.width, 2))


def _entries(settings: ConvexSettings, size: Size) -> float:
    """The places that one row touches, roughly."""
    return 1.5 * _curves(size) + 3 * _pairs(settings, size)
