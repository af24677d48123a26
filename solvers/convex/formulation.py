"""From settings and labelled rows to the problems that must be solved."""

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.problem import Problem
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.objective import penalties

_NOT_NORMS = {
    "exp_square": penalties.ExpSquare,
    "l_half": penalties.LHalf,
    "l0": penalties.L0,
    "none": penalties.Penalty,
}


def problems(data: TrainingSet, settings: ConvexSettings) -> list[Problem]:
    """A pair's problem has every row, and gives those of other classes no weight."""
    features, labels, weights, counts, *_ = data
    made, common = [], weights / weights.sum()
    for subproblem in scoring_of(settings, data.classes).subproblems:
        threads.check()
        own = subproblem.weights(labels, weights)
        total = float(own.sum())
        shares = common if own is weights else own / total
        penalty = _penalty(settings, settings.strength(total))
        made.append(
            Problem(
                features,
                subproblem.codes(labels),
                shares,
                subproblem.loss,
                penalty,
                settings.intercept,
                counts=counts,
            )
        )
    return made


def _penalty(settings: ConvexSettings, lam: float) -> penalties.Penalty:
    if settings.l1_share is not None:
        return penalties.ElasticNet(lam, settings.l1_share)
    if settings.feature_limit is not None:
        return penalties.L0(lam, settings.feature_limit)
    return _NOT_NORMS[str(settings.penalty)](lam)
