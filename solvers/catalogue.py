"""Which solver takes which problem. Validation and `auto` follow from this table."""

from dataclasses import dataclass, replace

from solvers.batch import preconditioners
from solvers.batch.lbfgs import lbfgs
from solvers.batch.newton import newton
from solvers.dual.coordinate_descent import dual_coordinate_descent
from solvers.formulation import LOSSES, PENALTIES
from solvers.monitor import Solve
from solvers.problem import Problem
from solvers.recipe import Recipe, Unsupported

__all__ = ["LOSSES", "PENALTIES", "SOLVERS", "choose", "resolve"]


@dataclass(frozen=True)
class Solver:
    """The first loss and penalty are the ones that an omitted field means."""

    solve: Solve
    losses: tuple[str, ...]
    penalties: tuple[str, ...]
    unpenalised: bool  # takes lambda = 0
    softmax: bool = True

    def takes(self, recipe: Recipe, classes: int) -> bool:
        return (
            recipe.loss in self.losses
            and recipe.penalty in self.penalties
            and (self.unpenalised or recipe.lam != 0)
            and (self.softmax or classes == 2 or recipe.multiclass != "softmax")
        )


SOLVERS = {
    "newton": Solver(newton, ("logistic", "squared_hinge"), ("l2", "l1", "elastic_net"), unpenalised=True),
    "lbfgs": Solver(lbfgs, ("logistic", "squared_hinge"), ("l2",), unpenalised=True),
    "dual_cd": Solver(
        dual_coordinate_descent,
        ("hinge", "logistic", "squared_hinge"),
        ("l2",),
        unpenalised=False,
        softmax=False,
    ),
}


def resolve(recipe: Recipe, classes: int) -> Recipe:
    """Fill in what was left out, and refuse what cannot be solved."""
    named = SOLVERS.get(recipe.solver)
    loss = recipe.loss or (named.losses[0] if named else "logistic")
    penalty = recipe.penalty or (named.penalties[0] if named else "l2")
    multiclass = recipe.multiclass
    if multiclass == "auto":
        multiclass = "softmax" if loss == "logistic" and (not named or named.softmax) else "ovr"
    l1_ratio = recipe.l1_ratio
    if penalty == "elastic_net" and l1_ratio is None:
        l1_ratio = PENALTIES[penalty]
    recipe = replace(recipe, loss=loss, penalty=penalty, multiclass=multiclass, l1_ratio=l1_ratio)
    _check_fields(recipe)
    _check_solver(recipe, classes)
    return recipe


def _check_fields(recipe: Recipe) -> None:
    if recipe.lam is not None and recipe.C is not None:
        raise Unsupported("lambda and C both say how much to regularise. Give one of them.")
    if recipe.C is not None and recipe.penalty not in ("l2", "l1"):
        raise Unsupported(
            f"C has a meaning only for the penalties l2 and l1. For {recipe.penalty}, give lambda."
        )
    if recipe.l1_ratio is not None and recipe.penalty != "elastic_net":
        raise Unsupported(f"l1_ratio is for the penalty elastic_net, and the penalty is {recipe.penalty}.")
    if recipe.multiclass == "softmax" and recipe.loss != "logistic":
        raise Unsupported(f"multiclass softmax needs the logistic loss. For {recipe.loss}, use ovr.")
    if recipe.multiclass not in ("softmax", "ovr"):
        raise Unsupported(f"multiclass {recipe.multiclass} is not offered. Use softmax or ovr.")


def _check_solver(recipe: Recipe, classes: int) -> None:
    able = [name for name, solver in SOLVERS.items() if solver.takes(recipe, classes)]
    asked = f"loss {recipe.loss} with " + ("lambda 0" if recipe.lam == 0 else f"penalty {recipe.penalty}")
    asked += " and multiclass softmax" * (classes > 2 and recipe.multiclass == "softmax")
    if not able:
        offers = "; ".join(
            f"{name} takes {' or '.join(solver.losses)} with {' or '.join(solver.penalties)}"
            for name, solver in SOLVERS.items()
        )
        raise Unsupported(f"No solver takes {asked}: {offers}.")
    if recipe.solver != "auto" and recipe.solver not in able:
        raise Unsupported(f"solver {recipe.solver} cannot take {asked}. These can: {', '.join(able)}.")


def choose(recipe: Recipe, problem: Problem) -> tuple[str, str]:
    """A solver, and a sentence that says why."""
    if recipe.solver != "auto":
        return recipe.solver, "The spec asked for it."
    if not problem.loss.smooth:
        return "dual_cd", "The hinge has no second derivative, but its dual is a simple quadratic in a box."
    if problem.penalty.l1 > 0:
        return (
            "newton",
            "The l1 term leaves few weights non-zero, so Newton's method can work on those alone.",
        )
    features, count = problem.features, problem.loss.score_count
    if preconditioners.exact_is_cheap(problem, features.width * count):
        return (
            "newton",
            "The Hessian is small, and Newton's method needs few steps however the data is scaled.",
        )
    if preconditioners.sampled_is_cheap(problem, features.width):
        return "lbfgs", "The Hessian is costly to form, but a sample of rows gives a good preconditioner."
    if count == 1 and problem.penalty.l2 > 0 and features.is_sparse and features.width > features.height:
        return "dual_cd", "The data is sparse and wider than it is long, so the dual is the smaller problem."
    return "newton", "The Hessian is too large to form, and truncated Newton needs only products with it."
