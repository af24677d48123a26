"""The linear family: scores = features @ coef + intercept."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from solvers.convex import registry, rules
from solvers.convex.family import ConvexFamily
from solvers.core.family import Size
from solvers.core.model import Model
from solvers.core.run import Run
from solvers.core.settings import FitSettings
from solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from solvers.convex.fitter import Fitter
    from solvers.core.folds import TrainingSet


class LinearFamily(ConvexFamily):
    name = "linear"
    offers = registry.offers(registry.SOLVERS)
    worth_helping = 500_000

    def model_class(self) -> type[Model]:
        from solvers.families.linear.model import LinearModel

        return LinearModel

    def fitters(self, settings: FitSettings, run: Run) -> Callable[["TrainingSet", Run], "Fitter"]:
        from solvers.families.linear.model import LinearFitter

        return lambda data, run: LinearFitter(data, settings, run)

    def resolve(self, settings: FitSettings, classes: int) -> FitSettings:
        settings = rules.completed(settings, classes, default_loss="logistic")
        rules.check_solver(settings, classes, registry.SOLVERS, "model linear")
        return settings

    def memory(self, settings: FitSettings, size: Size) -> float:
        """A solver keeps about ten numbers for each score of a row, and of a feature."""
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        return size.fits * 80.0 * (size.rows + size.width) * scores

    def least_seconds(self, settings: FitSettings, size: Size) -> float:
        """A few passes over the data for each score."""
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        if settings.multiclass == "softmax":
            of_intercepts = 5e-9 * scores**3 + 2e-10 * size.rows * scores**2
            return of_intercepts + scores * (3e-9 * size.entries + 3e-7 * (size.rows + size.width))
        return scores * (2e-3 + 3e-9 * size.entries + 1e-7 * (size.rows + size.width))
