"""What the families that minimise risk plus a penalty, and can prove it, have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.family import CheaperSettings, Family, FoldFit, Size
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.run import Run, Work
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.convex.fitter import Fitter
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages


def path_work(size: Size) -> float:
    """To choose lambda for logistic regression."""
    scores = score_count(size.classes, in_pairs=False)
    return size.fits * (2e8 + scores * (500 if size.is_sparse else 1000) * size.entries + 2000 * size.width)


class ConvexFamily(Family[ConvexSettings]):
    draws_rows = False
    takes_tags = True
    Settings = ConvexSettings
    fields: tuple[str, ...] = (
        *("l1_ratio", "max_complexity", "max_risk", "epsilon", "intercept", "validation.metric"),
        *("loss", "penalty", "solver", "multiclass", "lambda", "C", "solver_options", "max_epochs"),
    )

    @abstractmethod
    def fitters(self, settings: ConvexSettings, run: Run) -> Callable[["TrainingSet", Run], "Fitter"]:
        """A function that makes a fitter. Fitters from one such function may be alive at the same time."""

    def fit(self, data: "TrainingSet", settings: ConvexSettings, run: Run) -> Fit:
        from riskmin.solvers.convex import fitting

        fit = fitting.fit(self.fitters(settings, run)(data, run), run)
        if not self.tunes(settings):
            return fit
        message = f"No rows are held out, so lambda is {fit.lam:.3g}, as for C = 1."
        return fit.with_warning(Notice("default_lambda", message))

    def fit_fold(self, data: "TrainingSet", settings: ConvexSettings, run: Run) -> FoldFit:
        from riskmin.solvers.convex import fitting

        return fitting.fit_fold(self.fitters(settings, run)(data, run), run)

    def shortfall(self, fit: Fit) -> str:
        if fit.metrics.epsilon_reached is None:
            return super().shortfall(fit)
        assert isinstance(fit.settings, ConvexSettings)
        tight = " with the constraint tight" * bool(fit.settings.constraints)
        return (
            f"The fit stopped ({fit.stop_reason}) at epsilon {fit.metrics.epsilon_reached:.3g}, and its "
            f"target was {fit.settings.epsilon}{tight}. The model is the best one found."
        )

    def tunes(self, settings: ConvexSettings) -> bool:
        return not settings.strengths and settings.penalty != "none"

    def stages(self, data: "TrainingSet", fits: int, settings: ConvexSettings, run: Run) -> "Stages":
        from riskmin.solvers.convex.path import Path

        return Path(data, self.fitters(settings, run), run)

    def subproblems(self, data: "TrainingSet", settings: ConvexSettings, run: Run) -> Work:
        return self.fitters(settings, run)(data, run).subproblems(run)

    def cheaper_settings(self, settings: ConvexSettings) -> Iterator[Iterator[CheaperSettings]]:
        if settings.multiclass != "ovr":
            yield iter([CheaperSettings("multiclass ovr", replace(settings, multiclass="ovr"))])
