"""The regularisation path: fits at falling lambdas, each started from the last two."""

from collections.abc import Iterable, Iterator

from solvers.convex.best_so_far import Solution
from solvers.convex.fitter import Fitter
from solvers.core.results import Stage


def follow(fitter: Fitter, lambdas: Iterable[float], stage: Stage, epsilon: float) -> Iterator[Solution]:
    earlier: list[Solution] = []
    for lam in lambdas:
        earlier = [*earlier[-1:], fitter.at(lam, stage, epsilon, earlier)]
        yield earlier[-1]
