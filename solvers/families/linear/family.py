"""The linear family: scores = features @ coef + intercept."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from riskmin.solvers.convex import registry, rules
from riskmin.solvers.convex.family import ConvexFamily, path_work
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Cost, Size
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.run import Run
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.convex.fitter import Fitter
    from riskmin.solvers.core.folds import TrainingSet


class LinearFamily(ConvexFamily):
    name = "linear"
    offers = registry.offers(registry.SOLVERS)
    fields = (*ConvexFamily.fields, "reference")
    skips_empty_columns = True
    most_scaled_bytes = 2**25  # a larger one is read where it lies: the path of lambdas allows for any scale
    resumes = True
    worth_helping = 500_000

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.linear.model import LinearModel

        return LinearModel

    def fitters(self, settings: ConvexSettings, run: Run) -> Callable[["TrainingSet", Run], "Fitter"]:
        from riskmin.solvers.families.linear.model import LinearFitter

        return lambda data, run: LinearFitter(data, settings, run)

    def resolve(self, settings: ConvexSettings, classes: int) -> ConvexSettings:
        settings = rules.completed(settings, classes, default_loss="logistic")
        rules.check_solver(settings, classes, registry.SOLVERS, "model linear")
        return settings

    def check_shards(self, settings: ConvexSettings) -> None:
        if not registry.is_certified(str(settings.loss), str(settings.penalty)) or settings.lam == 0:
            raise Unsupported(
                "a cluster takes the losses logistic, squared_hinge and hinge, with the penalty l2, l1 or "
                "elastic_net and lambda above 0"
            )
        if settings.constraints:
            raise Unsupported(f"a cluster takes lambda or C, and not {settings.strengths[0]}")
        able = [name for name, each in registry.SOLVERS.items() if each.takes_shards and each.takes(settings)]
        if settings.solver not in ("auto", *able):
            raise Unsupported(
                f"solver {settings.solver} needs all rows in one place, unlike {', '.join(able)}"
            )

    def takes_packed(self, settings: ConvexSettings) -> bool:
        """A fit that can do without single rows on a cluster can do without them here."""
        try:
            self.check_shards(self.resolve(settings, classes=2))
        except Unsupported:
            return False
        return True

    def takes_blocks(self, settings: ConvexSettings) -> bool:
        is_smooth = settings.penalty == "l2" and settings.loss in ("logistic", "squared_hinge")
        return is_smooth and settings.solver in ("auto", "lbfgs", "newton") and not settings.is_unpenalised

    def memory(self, settings: ConvexSettings, size: Size) -> float:
        """A solver keeps about ten numbers for each score of a row, and of a feature.

        Where the weights are huge, the dual solver for softmax keeps only four for each.
        """
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        weights = size.width * scores
        if size.is_sharded:  # of the rows' scores, only the held-out ones and the last dual point come here
            return 8.0 * (size.fits * 20.0 * weights + 2.0 * size.rows * scores)
        numbers = 10.0 * weights
        if _suits_dual_softmax(settings, size):
            numbers = min(numbers, max(4.0 * weights, 10.0 * registry.HUGE_WEIGHTS))
        return size.fits * 8.0 * (numbers + 10.0 * size.rows * scores)

    def cost(self, settings: ConvexSettings, size: Size) -> Cost:
        """A first model takes a few passes over the data for each score."""
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        passes, lines = 3 * size.entries / (16 if size.is_packed else 1), size.rows + size.width
        if settings.multiclass == "softmax":
            of_intercepts = 5 * scores**3 + 0.2 * size.rows * scores**2
            first = of_intercepts + scores * (passes + 300 * lines)
        else:
            first = scores * (2e6 + passes + 100 * lines)
        share_of_path = 1.0 if self.tunes(settings) else 1 / 6 if settings.loss == "logistic" else 1 / 10
        return Cost(first, share_of_path * path_work(size))


def _suits_dual_softmax(settings: ConvexSettings, size: Size) -> bool:
    """As `convex/auto.py` will find, for one fit at a given lambda above 0."""
    is_wide = size.width > size.rows and size.entries < size.rows * size.width
    is_softmax = settings.multiclass == "softmax" and size.classes > 2
    is_chosen = settings.solver == "dual_cd" or (settings.solver == "auto" and is_wide)
    return is_chosen and is_softmax and settings.penalty == "l2" and bool(settings.lam or settings.C)
