"""The boosting family: a sum of small trees, each of which corrects those before it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskmin.solvers.core.errors import Unsupported, first_line
from riskmin.solvers.core.family import CheaperSettings, Cost, Family, Offer, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees.boosting.options import (
    FINEST_STEP,
    MOST_ROUNDS,
    MOST_SPARSE_COLUMNS,
    USUAL_STEP,
    BoostingOptions,
    a_round,
    bin_count,
    distance,
    step_near,
    usual_leaves,
)
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages

_LEAST_ROUNDS = 10  # of a candidate, and more for many classes
_MOST_SYMMETRIC_LEAVES = 256
_CHOICES = {"loss": ["logistic"], "solver": ["xgboost", "symmetric"], "multiclass": ["softmax"]}


class BoostingFamily(Family):
    name = "boosting"
    Options = BoostingOptions
    choices = _CHOICES
    fields = (*choices, "validation.metric", "max_epochs")
    offers = tuple(Offer("logistic", None, solver) for solver in _CHOICES["solver"])
    warm_ups = ({"solver": "symmetric", "max_epochs": 2},)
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
        if settings.options.monotone and classes > 2:
            raise Unsupported(f"boosting.monotone is for two classes, and there are {classes}. Leave it out.")
        options = settings.options
        if settings.solver == "symmetric" and (
            options.monotone or (options.min_leaf or 1) > 1 or options.levels == "sets"
        ):
            raise Unsupported(
                "solver symmetric takes none of boosting.monotone, min_leaf and levels. Use solver xgboost."
            )
        if settings.solver == "symmetric" and (options.leaves or 0) > _MOST_SYMMETRIC_LEAVES:
            raise Unsupported(f"With solver symmetric, boosting.leaves is at most {_MOST_SYMMETRIC_LEAVES}.")
        return settings

    def named_columns(self, settings: FitSettings) -> dict[str, str]:
        return dict.fromkeys(settings.options.monotone or (), "boosting.monotone")

    def memory(self, settings: FitSettings, size: Size) -> float:
        options, scores = settings.options, score_count(size.classes, in_pairs=False)
        leaves = options.leaves or usual_leaves(size.rows)
        if settings.solver == "symmetric":  # it keeps empty leaves, and its codes are dense
            trees = (options.rounds or 2000) * (3000.0 + 40.0 * leaves * (scores + 2))
            splitting = 2.0 * size.rows * min(size.width, size.entries / size.rows + MOST_SPARSE_COLUMNS)
        else:
            trees = scores * (options.rounds or 500) * 400.0 * min(leaves, size.rows)
            splitting = 32.0 * min(leaves, size.rows, 1024) * bin_count(size)
        return size.fits * (30.0 * size.entries + 60.0 * size.rows * (scores + 1) + trees + splitting)

    def cost(self, settings: FitSettings, size: Size) -> Cost:
        """For a first model the columns are binned, and a few rounds are made."""
        options = settings.options
        rounds = options.rounds or settings.max_epochs or distance(options, size) / (2 * USUAL_STEP)
        first = 200 * size.entries + 3 * a_round(options, size._replace(fits=1), settings.solver)
        return Cost(first, rounds * a_round(options, size, settings.solver))

    def sized(
        self, settings: FitSettings, size: Size, work: float, times: Mapping[str, float]
    ) -> dict[str, Any]:
        leaves = int(times.get("leaves", 1) * usual_leaves(size.rows))
        leaves = min(leaves, _MOST_SYMMETRIC_LEAVES) if settings.solver == "symmetric" else leaves
        options = replace(settings.options, leaves=leaves)
        rounds = min(
            max(int(work / a_round(options, size, settings.solver)), _LEAST_ROUNDS + size.classes // 4),
            MOST_ROUNDS,
        )
        step = step_near(distance(options, size) / rounds, FINEST_STEP)
        return {self.name: {"leaves": options.leaves, "step": step}, "max_epochs": rounds}

    def cheaper_settings(self, settings: FitSettings) -> Iterator[Iterator[CheaperSettings]]:
        if rounds := settings.options.rounds:
            yield halvings(settings, "rounds", rounds)
