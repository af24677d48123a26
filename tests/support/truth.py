"""Random convex problems against Clarabel: `python -m tests.support.truth 20000` draws so many."""

import sys
import warnings
from collections import Counter

import cvxpy
import numpy as np

from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from tests.support import oracle
from tests.support.fitting import fit

CERTIFIED = [offer for offer in offers(SOLVERS) if offer.certified]


def draw(seed):
    """A problem and the settings for it. The losses, penalties and solvers take turns."""
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    features, labels, weights = oracle.random_case(
        seed,
        rows=random.integers(5, 40),
        width=any_of(1, 2, 5, 12, 45),
        classes=any_of(2, 2, 2, 3, 5),
        weighted=any_of(False, True),
        density=any_of(0.2, 1.0),
        shift=any_of(0.0, 0.0, 3.0, 100.0),
    )
    features = features * 10.0 ** (any_of(0, 0, 1, 3) * random.uniform(-1, 1, features.shape[1]))
    if any_of(False, False, True):  # the same columns again, and the same rows under any label
        features = np.hstack([features, features[:, :2] * any_of(1.0, -2.0)])
        features[-2:] = features[:2]
    weights = weights * 10.0 ** (any_of(0, 0, 3) * random.uniform(-1, 1, len(weights)))
    loss, penalty, solver, _ = CERTIFIED[seed % len(CERTIFIED)]
    settings = ConvexSettings(
        loss,
        penalty,
        l1_ratio=any_of(0.01, 0.5, 0.99) if penalty == "elastic_net" else None,
        lam=10.0 ** random.uniform(-5, 1),
        solver=solver,
        intercept=any_of(False, True),
        multiclass=any_of("softmax", "ovr") if loss == "logistic" else "ovr",
        epsilon=any_of(1e-2, 1e-6, 1e-12),
        max_epochs=any_of(1, 3, 10, 40, 100),
        seed=seed,
    )
    return oracle.Case(features, labels, weights), settings, any_of(False, True)


def check(seed):
    """How the problem went. Any weights refute a bound above their objective, so ours count too."""
    case, settings, is_sparse = draw(seed)
    events = []
    try:
        result = fit(case, settings, is_sparse, on_progress=events.append)
    except AssertionError:  # the fit itself has found one
        return "FALSE BOUND"
    try:
        least = oracle.minimum(case, settings)
    except (cvxpy.SolverError, TypeError):  # it failed, or gave no weights
        return "Clarabel failed"
    least = min(least, oracle.objective(case, settings, result.model.coef, result.model.intercept))
    reports = [*(event for event in events if event.stage == "fit"), result.metrics]
    if any(each.objective - each.duality_gap > least * (1 + 1e-12) for each in reports):
        return "FALSE BOUND"
    return "converged" if result.converged else "stopped early"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes = Counter()
    for seed in range(int(sys.argv[1])):
        outcomes[outcome := check(seed)] += 1
        if outcome == "FALSE BOUND" or seed % 1000 == 999:
            print(f"seed {seed}: {outcome}; so far {dict(outcomes)}", flush=True)
    print(dict(outcomes))
    sys.exit(bool(outcomes["FALSE BOUND"]))
