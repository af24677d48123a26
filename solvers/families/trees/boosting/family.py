"""The boosting family: a sum of small trees, each of which corrects those before it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from riskmin.solvers.core.errors import Unsupported, first_line
from riskmin.solvers.core.family import Candidate, CheaperSettings, Family, Offer, Shape, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages

MOST_ROUNDS = 5000  # where held-out rows choose them
MOST_SPARSE_COLUMNS = 1000
_CHOICES = {"loss": "logistic", "solver": "xgboost", "multiclass": "softmax"}
_USUAL_STEP, _FINEST_STEP, _LONGEST_STEP = 0.1, 0.04, 0.5
_MANY_ROWS = 50_000  # with more, each tree is sure enough for a longer step
_LEAST_ROUNDS = 10  # of a candidate, and more for many classes

Share = Annotated[float, Interval(gt=0, le=1)]


@dataclass(frozen=True)
class BoostingOptions:
    """For `model: "boosting"`. What is left out is chosen."""

    rounds: Annotated[int, Interval(ge=1, le=100_000)] | None = option(
        "Each adds a tree for each score.", None
    )
    step: Share | None = option("The share of each tree's correction that is taken.", None)
    leaves: Annotated[int, Interval(ge=2, le=2**17)] | None = option("The most in a tree.", None)
    min_leaf: Count | None = option("The fewest rows in a leaf.", None)
    monotone: dict[str, Literal[1, -1]] | None = option(
        "For some number columns: 1 if the score may only rise with it, or -1 if it may only fall.", None
    )
    column_share: Share = option("The share of the columns that is tried at each split.", 0.5)
    levels: Literal["single", "sets"] = option(
        "Whether a split parts one level from the rest, or two sets.", "single"
    )
    ratios: Annotated[int, Interval(ge=0, le=200)] = option(
        "The most ratios of closely correlated columns that the trees may also split on.", 12
    )


class BoostingFamily(Family):
    name = "boosting"
    Options = BoostingOptions
    fields = (*_CHOICES, "validation.metric", "max_epochs")
    offers = (Offer(_CHOICES["loss"], None, _CHOICES["solver"]),)
    raw_columns = skips_empty_columns = True
    progress_note = "The curves end on the round that was kept: the best on held-out rows."

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.trees.boosting.model import BoostedTrees

        return BoostedTrees

    def missing_library(self) -> str | None:
        try:
            import_module(f"{__package__}.library")
        except Exception as error:  # XGBoost has error classes of its own, which cannot be imported then
            cause = first_line(error)
            return (
                f"model boosting is trained by XGBoost, which cannot be loaded: {cause}. On macOS, run "
                "brew install libomp. Elsewhere, run pip install --force-reinstall --no-deps 'xgboost>=3.2' "
                "and start riskmin again."
            )
        return None

    def fit(self, data: "TrainingSet", settings: FitSettings, run: Run) -> Fit:
        from riskmin.solvers.families.trees.boosting.training import train

        return train(data, settings, run)

    def tunes(self, settings: FitSettings) -> bool:
        return settings.options.rounds is None

    def stages(self, data: "TrainingSet", fits: int, settings: FitSettings, run: Run) -> "Stages":
        from riskmin.solvers.families.trees.boosting.training import Rounds

        return Rounds(data, fits, settings, run)

    def resolve(self, settings: FitSettings, classes: int) -> FitSettings:
        for name, only in _CHOICES.items():
            if (value := getattr(settings, name)) not in (None, "auto", only):
                raise Unsupported(f"model boosting cannot take {name} {value}. It takes: {only}.")
        if settings.options.monotone and classes > 2:
            raise Unsupported(f"boosting.monotone is for two classes, and there are {classes}. Leave it out.")
        return replace(settings, loss=_CHOICES["loss"], multiclass=_CHOICES["multiclass"])

    def named_columns(self, settings: FitSettings) -> dict[str, str]:
        return dict.fromkeys(settings.options.monotone or (), "boosting.monotone")

    def candidates(self, shape: Shape, seconds: float) -> Iterator[Candidate]:
        """Trees of the usual size, and then, if there is time for each to do well, of other kinds."""
        size, usual = shape.size, _usual_leaves(shape.size.rows)
        kinds = [
            ("boosting", BoostingOptions(leaves=usual), 0.2),
            ("boosting, deep", BoostingOptions(leaves=8 * usual, column_share=0.4), 0.25),
            ("boosting, shallow", BoostingOptions(leaves=usual // 4), 0.1),
        ]
        if shape.has_categories:
            kinds.append(
                ("boosting, sets of levels", BoostingOptions(leaves=2 * usual, levels="sets", ratios=0), 0.15)
            )
        if shape.is_sparse or size.width > 40 * max(1, 10 // size.classes):
            kinds = [(name, replace(options, column_share=0.25), share) for name, options, share in kinds]
        if _round_seconds(kinds[0][1], size) * _distance(kinds[0][1], size) > 0.2 * seconds * 2 * _USUAL_STEP:
            kinds = [(*kinds[0][:2], 0.25 if shape.is_sparse else 0.4)]
        for name, options, share in kinds:
            a_round = _round_seconds(options, size)
            rounds = min(max(int(share * seconds / a_round), _LEAST_ROUNDS + size.classes // 4), MOST_ROUNDS)
            step = _step(_distance(options, size) / rounds, _FINEST_STEP)
            own = {
                key: value for key, value in vars(replace(options, step=step)).items() if value is not None
            }
            yield Candidate(name, {self.name: own, "max_epochs": rounds}, rounds * a_round, 1.01 * share)

    def memory(self, settings: FitSettings, size: Size) -> float:
        options, scores = settings.options, score_count(size.classes, in_pairs=False)
        leaves = min(options.leaves or _usual_leaves(size.rows), size.rows)
        trees = scores * (options.rounds or 500) * 400.0 * leaves
        histograms = 32.0 * min(leaves, 1024) * _bins(size)
        return size.fits * (30.0 * size.entries + 60.0 * size.rows * (scores + 1) + trees + histograms)

    def least_seconds(self, settings: FitSettings, size: Size) -> float:
        """To bin the columns, and make a few rounds."""
        return 2e-7 * size.entries + 3 * _round_seconds(settings.options, size._replace(fits=1))

    def cheaper_settings(self, settings: FitSettings) -> Iterator[Iterator[CheaperSettings]]:
        if rounds := settings.options.rounds:
            yield halvings(settings, "rounds", rounds)


def chosen_options(settings: FitSettings, data: "TrainingSet", fits: int) -> BoostingOptions:
    """All but the rounds. Where time is short, steps are longer, so that fewer will do."""
    options, features = settings.options, data.features
    options = replace(
        options, leaves=options.leaves or _usual_leaves(data.cases.sum()), min_leaf=options.min_leaf or 1
    )
    size = Size(features.height, features.width, features.entries, data.classes, fits)
    if data.split.copies is not None:
        size = size.of_share((data.weights > 0).mean())
    affordable = 0.7 * settings.max_seconds / _round_seconds(options, size)
    usual = _USUAL_STEP * max(size.rows / _MANY_ROWS, 1.0) ** 0.6
    return replace(options, step=options.step or _step(_distance(options, size) / affordable, usual))


def _usual_leaves(rows: int) -> int:
    return min(max(2 ** round(math.log2(math.sqrt(rows) / 3.5)), 8), 256)


def _distance(options: BoostingOptions, size: Size) -> float:
    """Rounds times step: enough for most data. More rows and smaller trees need more."""
    smallness = _usual_leaves(size.rows) / (options.leaves or 1)
    return 25.0 * max(size.rows / 20_000, 1.0) ** 0.2 * smallness**0.3


def _step(wanted: float, least: float) -> float:
    return float(f"{min(max(wanted, least), _LONGEST_STEP):.2g}")


def _bins(size: Size) -> float:
    """In all columns, roughly."""
    full = min(size.entries / size.rows, size.width)
    sparse = min(size.width - full, MOST_SPARSE_COLUMNS)
    return 0.7 * full * min(max(size.rows / 16, 64), 256) * (size.width < 10 * full) + 12.0 * sparse + 1.0


def _round_seconds(options: BoostingOptions, size: Size) -> float:
    """On two cores, for all of `size.fits`: each level passes over the rows, and each node over the bins."""
    leaves = min(options.leaves or _usual_leaves(size.rows), 2 + size.rows / (8 * size.classes))
    passes = 1.1e-7 * size.rows + 1.6e-9 * math.log2(leaves) * size.entries
    a_tree = (
        2e-4
        + passes
        + 2
        * leaves
        * (
            5e-6
            + 3e-7 * min(size.width, size.entries / size.rows)
            + _bins(size) * (3e-9 + 1.2e-8 * options.column_share)
        )
    )
    return a_tree * score_count(size.classes, in_pairs=False) * max(size.fits / 2, 0.7)
