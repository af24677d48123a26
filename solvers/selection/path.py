"""The regularisation path: fits at falling lambdas, each started from the last two."""

from collections.abc import Iterable, Iterator

from solvers.fitter import Fitter
from solvers.results import Stage
from solvers.standing import Solution


def follow(fitter: Fitter, lambdas: Iterable[float], stage: Stage, epsilon: float) -> Iterator[Solution]:
    earlier: list[Solution] = []
    for lam in lambdas:
        earlier = [*earlier[-1:], fitter.at(lam, stage, epsilon, earlier)]
        yield earlier[-1]
