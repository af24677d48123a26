"""Random convex problems against Clarabel: `python -m tests.support.truth 20000` draws so many.

They are linear. It draws a tenth as many additive ones too.
"""

import sys
import warnings
from collections import Counter
from functools import reduce

import cvxpy
import numpy as np
from scipy import linalg, sparse

from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.additive.options import AdditiveOptions
from riskmin.solvers.training import train
from tests.support import oracle
from tests.support.fitting import fit, training_set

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


def draw_additive(seed):
    """A table whose first column is a category. Half of those with two classes have monotone columns."""
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    rows, classes = random.integers(8, 70), any_of(2, 2, 2, 3)
    features, labels, weights = oracle.random_case(
        seed, rows, any_of(2, 3, 5), classes, weighted=any_of(False, True), density=any_of(0.4, 1.0)
    )
    features = features * 10.0 ** (any_of(0, 3) * random.uniform(-1, 1, features.shape[1]))
    features[:, 0] = features[:, 0].argsort().argsort() * any_of(2, 9) // rows
    features[random.random(features.shape) < any_of(0.0, 0.2)] = np.nan
    named = {str(at): at for at in range(1, features.shape[1]) if classes == 2 and seed % 2 and at != 2}
    settings = ConvexSettings(
        "logistic",
        "l2",
        family="additive",
        options=AdditiveOptions(any_of("auto", 0, 2), {name: any_of(1, -1) for name in named}),
        named=named,
        lam=10.0 ** random.uniform(-5, 1),
        epsilon=any_of(1e-2, 1e-6, 1e-12),
        max_epochs=any_of(1, 3, 10, 100),
        seed=seed,
    )
    return oracle.Case(features, labels, weights), settings


def design_of(result, features):
    """An additive fit's features, written out."""

    def hats(axis):
        cells = features[:, axis.feature]
        if axis.is_category:
            own = 1.0 * (cells[:, None] == axis.knots)
        else:
            own = np.column_stack([np.interp(cells, axis.knots, unit) for unit in np.eye(len(axis.knots))])
        own[np.isnan(cells)] = 0.0
        return np.c_[own, ~own.any(axis=1)]

    by_term = [
        reduce(linalg.khatri_rao, [hats(axis).T for axis in axes]) for axes, _ in result.model.effects()[0]
    ]
    places = np.vstack(by_term)
    shapes = tuple(result.proof[f"shape_{name}"] for name in ("values", "places", "starts"))
    return (sparse.csr_array(shapes, (len(result.proof["coef"]), len(places))) @ places).T


def check(seed):
    """How the problem went."""
    case, settings, is_sparse = draw(seed)
    events = []
    try:
        result = fit(case, settings, is_sparse, on_progress=events.append)
    except AssertionError:  # the fit itself has found one
        return "FALSE BOUND"
    return judged(case, settings, result, events, result.model.coef)


def check_additive(seed):
    (case, settings), events = draw_additive(seed), []
    result = train(training_set(*case, categories=[0]), settings, run=Run(events.append))
    if not result.proof:
        return "FALSE BOUND"
    written_out, coef = case._replace(features=design_of(result, case.features)), result.proof["coef"]
    bounded = np.flatnonzero(result.proof.get("bounded", False))
    scores = written_out.features @ coef + result.model.intercept
    if (coef[bounded] < 0).any() or not np.allclose(scores, result.model.scores(case.features), 0, 1e-9):
        return "FALSE BOUND"  # it is another model's
    return judged(written_out, settings, result, events, coef, bounded)


def judged(case, settings, result, events, coef, bounded=()):
    """Any weights refute a bound above their objective, so ours count too."""
    try:
        least = oracle.objective(case, settings, *oracle.optimum(case, settings, bounded))
    except (cvxpy.SolverError, TypeError):  # it failed, or gave no weights
        return "Clarabel failed"
    least = min(least, oracle.objective(case, settings, coef, result.model.intercept))
    reports = [*(event for event in events if event.stage == "fit"), result.metrics]
    if any(each.objective - each.duality_gap > least * (1 + 1e-12) for each in reports):
        return "FALSE BOUND"
    return "converged" if result.converged else "stopped early"


def any_is_false(check_one, count):
    outcomes = Counter()
    for seed in range(count):
        outcomes[outcome := check_one(seed)] += 1
        if outcome == "FALSE BOUND" or seed % 1000 == 999:
            print(f"seed {seed}: {outcome}; so far {dict(outcomes)}", flush=True)
    print(check_one.__name__, dict(outcomes))
    return bool(outcomes["FALSE BOUND"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1])
    sys.exit(any_is_false(check, count) | any_is_false(check_additive, count // 10))
