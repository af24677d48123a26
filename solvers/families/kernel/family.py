"""The kernel family: an exact SVM, or with landmarks a linear model of Nyström's features."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from riskmin.solvers.convex import registry, rules
from riskmin.solvers.convex.family import ConvexFamily, path_work
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import CheaperSettings, Cost, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.kernel.options import LEAST_LINES, SVM_SOLVERS, KernelOptions
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.convex.fitter import Fitter
    from riskmin.solvers.core.folds import TrainingSet

_MOST_CACHE_BYTES = 3 * 2**30


class KernelFamily(ConvexFamily):
    name = "kernel"
    Options = KernelOptions
    fields = (*ConvexFamily.fields, "image.jitter")
    offers = registry.offers(SVM_SOLVERS)

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.kernel.model import KernelModel

        return KernelModel

    def fitters(self, settings: ConvexSettings, run: Run) -> Callable[["TrainingSet", Run], "Fitter"]:
        from riskmin.solvers.families.kernel.cache import Workspace
        from riskmin.solvers.families.kernel.nystrom import NystromFitter
        from riskmin.solvers.families.kernel.svm import SvmFitter

        if settings.options.landmarks:
            return lambda data, run: NystromFitter(data, settings, run)
        workspace = Workspace(min(run.memory / 4, _MOST_CACHE_BYTES))
        return lambda data, _: SvmFitter(data, settings, workspace)

    def resolve(self, settings: ConvexSettings, classes: int) -> ConvexSettings:
        if settings.jitter and settings.options.landmarks:
            raise Unsupported(
                "image.jitter shifts support vectors, so it needs model kernel without landmarks."
            )
        if settings.jitter and settings.constraints:
            raise Unsupported(
                "image.jitter changes the rows, so a constraint has no meaning. Give lambda or C."
            )
        multiclass = "ovo" if settings.multiclass == "auto" else settings.multiclass
        settings = replace(settings, options=settings.options.resolved(), multiclass=multiclass)
        settings = rules.completed(settings, classes, default_loss="hinge")
        if settings.options.landmarks:
            rules.check_solver(settings, classes, registry.SOLVERS, "model kernel with landmarks")
            return settings
        if not SVM_SOLVERS["smo"].takes(settings):
            raise Unsupported(
                "An exact kernel model needs loss hinge, penalty l2 and lambda above 0. For "
                f"{rules.describe_problem(settings, classes)}, give kernel.landmarks (1000, say)."
            )
        rules.check_solver(settings, classes, SVM_SOLVERS, "model kernel without landmarks")
        return settings

    def memory(self, settings: ConvexSettings, size: Size) -> float:
        rows, width, entries, classes, fits, *_ = size
        in_pairs = settings.multiclass == "ovo"
        scores = score_count(classes, in_pairs)
        if landmarks := min(settings.options.landmarks or 0, rows):
            return fits * rows * (8.0 * landmarks + 80.0 * scores) + 40.0 * landmarks**2
        in_problems = rows * (classes - 1 if in_pairs else scores)
        per_row = 4.0 * min(LEAST_LINES, rows) + 12.0 * min(width, 10 * entries / rows) + 4.0 * scores
        return rows * per_row + fits * (150.0 * in_problems + 5000.0 * scores)

    def cost(self, settings: ConvexSettings, size: Size) -> Cost:
        rows, terms = size.rows, size.entries / size.rows + 20.0
        scores = score_count(size.classes, in_pairs=settings.multiclass == "ovo")
        if asked := settings.options.landmarks:
            landmarks = min(asked, rows)
            mapping = 0.06 * landmarks * (rows * (terms + 2.0 * landmarks) + 3.0 * landmarks**2)
            mapped = size._replace(width=asked, entries=asked * rows, is_sparse=False)
            return Cost(mapping + scores * (2e6 + 3 * rows * landmarks), path_work(mapped) / 10)
        # Until most rows have had their turn, an SVM answers much the same for all.
        rows_a_problem = 2.0 * rows / size.classes if settings.multiclass == "ovo" else rows
        first = scores * (2e6 + rows_a_problem**2 * (0.7 + 0.012 * terms))
        return Cost(first, 6 * size.fits * first)

    def cheaper_settings(self, settings: ConvexSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield from super().cheaper_settings(settings)
        yield halvings(settings, "landmarks", settings.options.landmarks or 2048)
