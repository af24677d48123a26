"""The regularisation path: fits at falling lambdas, each started from the last two."""

from collections.abc import Iterable, Iterator

from solvers.convex.fitter import Fitter
from solvers.convex.solution import Solution
from solvers.core.run import Run


def follow(fitter: Fitter, lambdas: Iterable[float], run: Run, epsilon: float) -> Iterator[Solution]:
    earlier: list[Solution] = []
    for lam in lambdas:
        earlier = [*earlier[-1:], fitter.at(run, lam, epsilon, earlier, is_rough=True)]
        yield earlier[-1]
