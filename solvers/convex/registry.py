"""Which solver takes which problem. Validation, /capabilities and the docs' table follow from this."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from solvers.convex.formulation import L1_RATIOS, LOSSES, PENALTIES
from solvers.convex.methods.augmented_lagrangian import augmented_lagrangian
from solvers.convex.methods.dual_coordinate_descent import dual_coordinate_descent
from solvers.convex.methods.first_order import gradient, nesterov
from solvers.convex.methods.hard_thresholding import iht
from solvers.convex.methods.interior_point import interior_point
from solvers.convex.methods.lbfgs import lbfgs
from solvers.convex.methods.linear_program import linear_program
from solvers.convex.methods.newton import newton
from solvers.convex.methods.perceptron import perceptron, pocket
from solvers.convex.methods.stochastic_descent import accelerated_asgd, adam, asgd, sgd
from solvers.convex.methods.variance_reduced import sag, saga, svrg
from solvers.convex.problem import Step
from solvers.core.settings import Recipe, Unsupported
from solvers.families.kernel.smo import smo


@dataclass(frozen=True)
class Solver:
    """The first loss and penalty are the ones that an omitted field means."""

    solve: Callable[..., Iterator[Step]]
    losses: tuple[str, ...]
    penalties: tuple[str, ...]
    options: tuple[str, ...] = ()
    max_epochs: float = math.inf  # by default
    softmax: bool = True
    noisy: bool = False  # its error falls only as a power of the work
    wants_convex_start: bool = True  # on a non-convex problem
    for_svm: bool = False  # it works on a kernel's values, and the others on features

    def takes(self, recipe: Recipe, classes: int) -> bool:
        penalties = {"none" if recipe.lam == 0 else recipe.penalty}
        if recipe.feature_limit is not None:  # once the features are picked, there is no penalty
            penalties.add("none")
        return (
            self.for_svm == recipe.is_svm
            and recipe.loss in self.losses
            and not penalties.isdisjoint(self.penalties)
            and (self.softmax or classes == 2 or recipe.multiclass != "softmax")
        )


_CURVED = ("logistic", "squared_hinge")
_SMOOTH = (*_CURVED, "sigmoid")
_CONVEX_LOSSES = (*_CURVED, "hinge")
_NORMS = tuple(L1_RATIOS)
_CONVEX = (*_NORMS, "none")
_DESCENT = ("step", "batch_size", "momentum")

SOLVERS = {
    "newton": Solver(newton, _CURVED, _CONVEX),
    "lbfgs": Solver(lbfgs, _SMOOTH, ("l2", "exp_square", "none")),
    "gradient": Solver(gradient, _SMOOTH, PENALTIES, ("step",), 100_000),
    "nesterov": Solver(nesterov, _SMOOTH, PENALTIES, ("step",), 100_000),
    "interior_point": Solver(interior_point, _CURVED, ("l1", "elastic_net")),
    "lp": Solver(linear_program, ("hinge",), ("l1", "none")),
    "iht": Solver(iht, _CURVED, ("l0",), wants_convex_start=False),
    "dual_cd": Solver(dual_coordinate_descent, ("hinge", *_CURVED), ("l2",), softmax=False),
    "augmented_lagrangian": Solver(augmented_lagrangian, ("hinge",), _NORMS),
    "sgd": Solver(sgd, (*_SMOOTH, "hinge"), _CONVEX, _DESCENT, 1000, noisy=True),
    "asgd": Solver(asgd, _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True),
    "accelerated_asgd": Solver(accelerated_asgd, _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True),
    "adam": Solver(adam, _CONVEX_LOSSES, _CONVEX, _DESCENT, 1000, noisy=True),
    "sag": Solver(sag, _CURVED, ("l2", "none"), ("step",), 10_000),
    "saga": Solver(saga, _CURVED, _CONVEX, ("step",), 10_000),
    "svrg": Solver(svrg, _CURVED, _CONVEX, ("step",), 10_000),
    "perceptron": Solver(
        perceptron, ("perceptron",), ("none", "l0"), ("step",), 1000, wants_convex_start=False
    ),
    "pocket": Solver(pocket, ("zero_one", "perceptron"), ("none", "l0"), ("step",), 1000),
    "smo": Solver(smo, ("hinge",), ("l2",), softmax=False, for_svm=True),
}


class Combination(NamedTuple):
    loss: str
    penalty: str
    solver: str

    @property
    def certified(self) -> bool:
        """Whether its models carry a duality gap, for lambda above 0."""
        return LOSSES[self.loss].traits.convex and self.penalty in _NORMS


COMBINATIONS = [
    Combination(loss, penalty, name)
    for name, solver in SOLVERS.items()
    if not solver.for_svm
    for loss, penalty in product(solver.losses, solver.penalties)
]


def resolve(recipe: Recipe, classes: int) -> Recipe:
    """For a linear or kernel model: fill in what was left out, and refuse what cannot be solved."""
    named = SOLVERS.get(recipe.solver)
    loss = recipe.loss or (named.losses[0] if named else "hinge" if recipe.model == "kernel" else "logistic")
    penalty = recipe.penalty or (
        "none" if LOSSES[loss].traits.scale_free else named.penalties[0] if named else "l2"
    )
    multiclass = recipe.multiclass
    if multiclass == "auto" and recipe.model == "kernel":
        multiclass = "ovo"
    elif multiclass == "auto":
        multiclass = "softmax" if loss == "logistic" and (not named or named.softmax) else "ovr"
    l1_ratio = recipe.l1_ratio
    if penalty == "elastic_net" and l1_ratio is None:
        l1_ratio = L1_RATIOS[penalty]
    recipe = replace(recipe, loss=loss, penalty=penalty, multiclass=multiclass, l1_ratio=l1_ratio)
    check_strength(recipe)
    _check_fields(recipe, classes)
    _check_solver(recipe, classes)
    return recipe


def check_strength(recipe: Recipe) -> None:
    given = recipe.strengths
    if len(given) > 1:
        raise Unsupported(f"{' and '.join(given)} each say how much to regularise. Give one of them.")
    if LOSSES[str(recipe.loss)].traits.scale_free and not (
        recipe.feature_limit is not None or (recipe.penalty == "none" and (not given or recipe.lam == 0))
    ):
        able = ", ".join(name for name, solver in SOLVERS.items() if recipe.loss in solver.losses)
        raise Unsupported(
            f"loss {recipe.loss} has no scale, so it takes no lambda, and only penalty none, or l0 with "
            f"max_complexity. These solvers take it so: {able}."
        )
    if recipe.penalty == "none" and given and recipe.lam != 0:
        raise Unsupported(f"{given[0]} has no meaning with penalty none. Leave it out, or name a penalty.")
    if recipe.C is not None and recipe.penalty not in ("l2", "l1"):
        raise Unsupported(
            f"C has a meaning only for the penalties l2 and l1. For {recipe.penalty}, give lambda."
        )
    if recipe.feature_limit == 0:
        raise Unsupported("max_complexity counts features under penalty l0. Give 1 or more.")


def _check_fields(recipe: Recipe, classes: int) -> None:
    if recipe.l1_ratio is not None and recipe.penalty != "elastic_net":
        raise Unsupported(f"l1_ratio is for the penalty elastic_net, and the penalty is {recipe.penalty}.")
    if recipe.multiclass == "softmax" and recipe.loss != "logistic":
        raise Unsupported(f"multiclass softmax needs the logistic loss. For {recipe.loss}, use ovr.")
    if recipe.metric == "auc" and classes > 2:
        raise Unsupported(f"validation.metric auc is for two classes, and there are {classes}.")
    certified = (
        Combination(str(recipe.loss), str(recipe.penalty), recipe.solver).certified and recipe.lam != 0
    )
    if recipe.epsilon == "statistical" and not certified:
        raise Unsupported(
            'epsilon "statistical" bounds the duality gap, which needs a convex loss, a convex penalty '
            "and lambda above 0. Give a number."
        )


def _check_solver(recipe: Recipe, classes: int) -> None:
    able = [name for name, solver in SOLVERS.items() if solver.takes(recipe, classes)]
    asked = f"loss {recipe.loss} with " + ("lambda 0" if recipe.lam == 0 else f"penalty {recipe.penalty}")
    asked += " and multiclass softmax" if classes > 2 and recipe.multiclass == "softmax" else ""
    if not able and recipe.is_svm:
        raise Unsupported(
            f"An exact kernel model needs loss hinge, penalty l2 and lambda above 0. For {asked}, give "
            "kernel.landmarks (1000, say)."
        )
    if not able:
        offers = "; ".join(
            f"{name} with {', '.join(solver.penalties)}"
            for name, solver in SOLVERS.items()
            if recipe.loss in solver.losses and not solver.for_svm
        )
        raise Unsupported(f"No solver takes {asked}. These take that loss: {offers}.")
    if recipe.solver != "auto" and recipe.solver not in able:
        if recipe.is_svm or SOLVERS[recipe.solver].for_svm:
            asked = f"model {recipe.model}" + (" with" + "out" * recipe.is_svm + " landmarks") * bool(
                recipe.kernel
            )
        raise Unsupported(f"solver {recipe.solver} cannot take {asked}. These can: {', '.join(able)}.")
    if recipe.solver == "interior_point" and recipe.l1_ratio == 0:
        raise Unsupported("solver interior_point needs an l1 term. Give l1_ratio above 0, or use newton.")
    for option in recipe.solver_options:
        having = [name for name, solver in SOLVERS.items() if option in solver.options]
        if recipe.solver not in having:
            raise Unsupported(f"solver_options.{option} is for these solvers only: {', '.join(having)}.")
