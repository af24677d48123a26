"""Which solver takes which problem. Validation, /capabilities and the docs' table follow from this."""

import functools
import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.family import Offer
from riskmin.solvers.objective.names import L1_RATIOS, LOSS_TRAITS, PENALTIES

_resolved = functools.cache(pkgutil.resolve_name)


@dataclass(frozen=True)
class Solver:
    """The first loss and penalty are the ones that an omitted field means."""

    function: str  # as "module:name", so that reading this table does not import numba
    losses: tuple[str, ...]
    penalties: tuple[str, ...]
    options: tuple[str, ...] = ()
    max_epochs: float = math.inf  # by default
    multiclass: str = "softmax"  # by default, for the logistic loss
    noisy: bool = False  # its error falls only as a power of the work
    wants_convex_start: bool = True  # on a non-convex problem
    follows_paths: bool = False  # it finds its own start from the earlier lambdas
    takes_shards: bool = False  # it reaches the rows through `RowSums` alone
    searches_narrow: Callable[[int, float], bool] = lambda scores, epsilon: False  # see narrow.py
    rounds_itself: bool = False  # it works on a float32 copy of its own, and serves only rough fits
    package: str = "riskmin.solvers.convex.methods"

    def load(self) -> Callable[..., Any]:
        return _resolved(f"{self.package}.{self.function}")

    def takes(self, settings: ConvexSettings) -> bool:
        penalties = {"none" if settings.lam == 0 else settings.penalty}
        if settings.feature_limit is not None:  # once the features are picked, there is no penalty
            penalties.add("none")
        return settings.loss in self.losses and not penalties.isdisjoint(self.penalties)


# From here on, `auto` gives wide, sparse softmax problems to `dual_cd`, which needs least memory.
HUGE_WEIGHTS = 2**25

_CURVED = ("logistic", "squared_hinge")
_SMOOTH = (*_CURVED, "sigmoid")
_CONVEX_LOSSES = (*_CURVED, "hinge")
_NORMS = tuple(L1_RATIOS)
_CONVEX = (*_NORMS, "none")
_DESCENT = ("step", "batch_size", "momentum")

SOLVERS = {
    "newton": Solver("newton:newton", _CURVED, _CONVEX, takes_shards=True),
    "lbfgs": Solver(
        "lbfgs:lbfgs",
        _SMOOTH,
        ("l2", "exp_square", "none"),
        follows_paths=True,
        takes_shards=True,
        searches_narrow=lambda scores, epsilon: True,
    ),
    "gradient": Solver("first_order:gradient", _SMOOTH, PENALTIES, ("step",), 100_000, takes_shards=True),
    "nesterov": Solver("first_order:nesterov", _SMOOTH, PENALTIES, ("step",), 100_000, takes_shards=True),
    "interior_point": Solver("interior_point:interior_point", _CURVED, ("l1", "elastic_net")),
    "lp": Solver("linear_program:linear_program", ("hinge",), ("l1", "none")),
    "iht": Solver("hard_thresholding:iht", _CURVED, ("l0",), wants_convex_start=False),
    "dual_cd": Solver(
        "dual_coordinate_descent:dual_coordinate_descent",
        ("hinge", *_CURVED),
        ("l2",),
        multiclass="ovr",
        follows_paths=True,
        searches_narrow=lambda scores, epsilon: scores == 1 and epsilon >= 1e-5,
    ),
    "augmented_lagrangian": Solver(
        "augmented_lagrangian:augmented_lagrangian", ("hinge",), _NORMS, takes_shards=True
    ),
    "primal_dual": Solver("primal_dual:primal_dual", ("hinge",), ("l2",)),
    "sgd": Solver("stochastic_descent:sgd", (*_SMOOTH, "hinge"), _CONVEX, _DESCENT, 1000, noisy=True),
    "asgd": Solver("stochastic_descent:asgd", _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True),
    "accelerated_asgd": Solver(
        "stochastic_descent:accelerated_asgd", _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True
    ),
    "adam": Solver("stochastic_descent:adam", _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True),
    "sag": Solver("variance_reduced:sag", _CURVED, ("l2", "none"), ("step",), 10_000),
    "saga": Solver("variance_reduced:saga", _CURVED, _CONVEX, ("step",), 10_000),
    "svrg": Solver("variance_reduced:svrg", _CURVED, _CONVEX, ("step",), 10_000),
    "perceptron": Solver(
        "perceptron:perceptron", ("perceptron",), ("none", "l0"), ("step",), 1000, wants_convex_start=False
    ),
    "pocket": Solver("perceptron:pocket", ("zero_one", "perceptron"), ("none", "l0"), ("step",), 1000),
}


def is_certified(loss: str, penalty: str) -> bool:
    """Whether a fit carries a duality gap, for lambda above 0."""
    return LOSS_TRAITS[loss].convex and penalty in _NORMS


def offers(solvers: dict[str, Solver]) -> list[Offer]:
    return [
        Offer(loss, penalty, name, is_certified(loss, penalty))
        for name, solver in solvers.items()
        for loss, penalty in product(solver.losses, solver.penalties)
    ]
