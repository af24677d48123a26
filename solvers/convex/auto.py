"""What `solver: "auto"` picks, and why. docs/linear.md says what suits each."""

from riskmin.solvers.convex.methods.tools import preconditioners
from riskmin.solvers.convex.problem import Problem
from riskmin.solvers.convex.registry import HUGE_WEIGHTS, SOLVERS
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.results import ASKED_FOR
from riskmin.solvers.objective.penalties import L0, LHalf

_MANY_ROWS = 100_000
_LOOSE = 1e-2
_LONG = 100  # entries a column
_STIFF = 100.0  # of `_stiffness`


def choose(
    settings: ConvexSettings, problem: Problem, epsilon: float, on_path: bool = False
) -> tuple[str, str]:
    """A solver, and a sentence that says why."""
    # A slack constraint ends at lambda 0, which not every solver can take.
    slack = problem.penalty.lam == 0 and settings.feature_limit is None
    if settings.solver != "auto" and not (slack and "none" not in SOLVERS[settings.solver].penalties):
        return settings.solver, ASKED_FOR
    if problem.loss.traits.scale_free:
        if settings.loss == "perceptron":
            return "perceptron", "Rosenblatt's rule is stochastic gradient descent on the perceptron loss."
        return (
            "pocket",
            "Minimising mistakes is NP-hard, so this is a heuristic, started from logistic regression.",
        )
    if problem.features.is_packed and not problem.penalty.l1:
        solver = "lbfgs" if problem.loss.traits.smooth else "augmented_lagrangian"
        return (
            solver,
            "Genotypes are stored variant by variant, which suits a method that takes whole passes.",
        )
    if not problem.loss.traits.smooth:
        return _for_hinge(problem)
    if not problem.convex:
        return _for_non_convex(problem)
    if problem.penalty.l1 > 0:
        return (
            "newton",
            "The l1 term leaves few weights non-zero, so Newton's method can work on those alone.",
        )
    return _for_smooth(problem, epsilon, on_path)


def _for_hinge(problem: Problem) -> tuple[str, str]:
    features = problem.features
    if features.is_sharded:
        return (
            "augmented_lagrangian",
            "Smoothing the hinge leaves only sums over rows, which shards can make.",
        )
    if problem.penalty.lam == 0:
        return "lp", "The hinge without a penalty is a linear program."
    if problem.penalty.l1 > 0:
        return (
            "augmented_lagrangian",
            "Smoothing the hinge lets Newton's method work on the non-zero weights alone.",
        )
    if _stiffness(problem) > _STIFF and (features.height > features.width or features.is_lopsided):
        is_small = preconditioners.exact_is_cheap(problem, features.width)
        if not (is_small or preconditioners.sampled_is_cheap(problem, features.width)):
            return (
                "primal_dual",
                "The penalty is weak and the Hessian is large. Interior points need few steps.",
            )
        return (
            "augmented_lagrangian",
            "The penalty is weak for the scale of the data, where dual steps would crawl.",
        )
    return "dual_cd", "The hinge has no second derivative, but its dual is a simple quadratic in a box."


def _for_non_convex(problem: Problem) -> tuple[str, str]:
    penalty = problem.penalty
    if isinstance(penalty, L0) and problem.loss.traits.convex:
        return "iht", "Hard thresholding picks the features, and Newton's method refits them."
    if penalty.l1 > 0 or (penalty.lam > 0 and isinstance(penalty, L0 | LHalf)):
        return "nesterov", "The problem is not convex, and its penalty has a kink but an exact proximal map."
    return "lbfgs", "The problem is smooth but not convex: this finds a local minimum near a convex fit."


def _for_smooth(problem: Problem, epsilon: float, on_path: bool) -> tuple[str, str]:
    features, count, penalised = problem.features, problem.loss.score_count, problem.penalty.l2 > 0
    if features.is_sharded:
        return "lbfgs", "Each step takes one pass over the shards, and there are few steps."
    if (
        count == 1
        and penalised
        and features.height >= _MANY_ROWS
        and epsilon >= _LOOSE
        and _stiffness(problem) < 1
    ):
        return "dual_cd", "There are many rows and epsilon is loose, so a few stochastic passes are enough."
    is_small = preconditioners.exact_is_cheap(problem, features.width * count)
    can_be_sampled = preconditioners.sampled_is_cheap(problem, features.width)
    wide = features.is_sparse and features.width > features.height and not (is_small or can_be_sampled)
    is_huge = count > 1 and features.width * count >= HUGE_WEIGHTS
    if penalised and wide and (is_huge or not features.is_lopsided):
        return "dual_cd", "The data is sparse and wider than it is long, so the dual is the smaller problem."
    if on_path:
        return "lbfgs", "Along a path, one estimate of the Hessian serves several lambdas."
    if is_small:
        return (
            "newton",
            "The Hessian is small, and Newton's method needs few steps however the data is scaled.",
        )
    if can_be_sampled:
        return "lbfgs", "The Hessian is costly to form, but a sample of rows gives a good preconditioner."
    if features.entries >= _LONG * features.width:
        return (
            "lbfgs",
            "The Hessian is too large to form, and a pass over the data costs far more than a step.",
        )
    return "newton", "The Hessian is too large to form, and truncated Newton needs only products with it."


def _stiffness(problem: Problem) -> float:
    """The condition number over the number of rows. Row-by-row methods need passes in proportion to it."""
    return problem.mean(problem.features.square_norms) / (2.0 * problem.penalty.l2 * problem.features.height)
