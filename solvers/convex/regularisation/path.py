"""The regularisation path: fits at falling lambdas, each started from the last two."""

from collections.abc import Iterator, Sequence

from solvers.convex.fitter import Fitter
from solvers.convex.solution import Solution
from solvers.core.run import Run


def follow(fitter: Fitter, lambdas: Sequence[float], run: Run, epsilon: float) -> Iterator[Solution]:
    earlier: list[Solution] = []
    for done, lam in enumerate(lambdas, 1):
        own_run = run.labelled(at_lambda=lam, lambdas_left=len(lambdas) - done)
        earlier = [*earlier[-1:], fitter.at(own_run, lam, epsilon, earlier, is_rough=True)]
        yield earlier[-1]
