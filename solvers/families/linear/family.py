"""The linear family: scores = features @ coef + intercept."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from riskmin.solvers.convex import registry, rules
from riskmin.solvers.convex.family import ConvexFamily, path_seconds
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Candidate, Shape, Size
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.run import Run
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.convex.fitter import Fitter
    from riskmin.solvers.core.folds import TrainingSet


class LinearFamily(ConvexFamily):
    name = "linear"
    offers = registry.offers(registry.SOLVERS)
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
        if settings.max_complexity is not None or settings.max_risk is not None:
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

    def candidates(self, shape: Shape, seconds: float) -> Iterator[Candidate]:
        """First the default model. If its path of lambdas would take too long, it gets the usual one."""
        path, share = path_seconds(shape.size, shape.is_sparse), 0.7 if shape.is_sparse else 0.2
        usual = {} if path <= share * seconds else {"C": 1.0, "epsilon": 1e-3}
        own_seconds = path / 6 if usual else path
        plain = (
            {} if shape.is_table or shape.is_sparse else {"scale": "global" if shape.is_image else "standard"}
        )
        yield Candidate("linear", plain | usual, own_seconds, worth=max(share, 0.5))
        if shape.is_sparse:
            yield Candidate(
                "linear, squared hinge", {"loss": "squared_hinge", "C": 1.0}, path / 10, worth=0.3
            )
        elif not shape.is_image:
            yield Candidate("linear, robust scale", shape.tamed | usual, own_seconds, worth=0.3)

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

    def least_seconds(self, settings: ConvexSettings, size: Size) -> float:
        """A few passes over the data for each score."""
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        if settings.multiclass == "softmax":
            of_intercepts = 5e-9 * scores**3 + 2e-10 * size.rows * scores**2
            return of_intercepts + scores * (3e-9 * size.work + 3e-7 * (size.rows + size.width))
        return scores * (2e-3 + 3e-9 * size.work + 1e-7 * (size.rows + size.width))


def _suits_dual_softmax(settings: ConvexSettings, size: Size) -> bool:
    """As `convex/auto.py` will find, for one fit at a given lambda above 0."""
    is_wide = size.width > size.rows and size.entries < size.rows * size.width
    is_softmax = settings.multiclass == "softmax" and size.classes > 2
    is_chosen = settings.solver == "dual_cd" or (settings.solver == "auto" and is_wide)
    return is_chosen and is_softmax and settings.penalty == "l2" and bool(settings.lam or settings.C)
