"""Random convex problems against Clarabel: `python -m tests.support.truth 20000` draws so many.

They are linear, and a third are searched in narrow numbers, most of which are made to defeat float32. It
draws a tenth as many additive ones too. An outcome in capitals is a fault.
"""

import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from unittest.mock import patch

import numpy as np
from scipy import linalg, sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.convex import narrow
from riskmin.solvers.convex.methods.tools import preconditioners
from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.additive.options import AdditiveOptions
from riskmin.solvers.matrix import matrix
from riskmin.solvers.training import train
from tests.support import cones, oracle
from tests.support.fitting import fit, training_set

CERTIFIED = [offer for offer in offers(SOLVERS) if offer.certified]
# Those that `auto` gives large problems to. The one that searches in float32 throughout comes most often.
FOR_LARGE = [offer for offer in CERTIFIED if offer.solver in ("newton", "dual_cd")]
FOR_LARGE += 8 * [offer for offer in CERTIFIED if offer.solver == "lbfgs"]
TRAPS = ("none", "offset", "twins", "huge", "tiny", "weights", "bytes")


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


def draw_narrow(seed):
    """Its case has the type that it is stored in."""
    random = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[random.integers(len(choices))]

    (loss, penalty, solver, _), trap = any_of(*FOR_LARGE), TRAPS[seed % len(TRAPS)]
    classes = any_of(2, 2, 3, 3, 5, 9, 17) if loss == "logistic" else 2
    features, labels, weights = oracle.random_case(
        seed,
        classes + random.integers(4, 20),
        any_of(2, 3, 6),
        classes,
        any_of(False, True),
        any_of(0.5, 1.0),
    )
    if trap == "offset":
        features += 10.0 ** random.uniform(2, 8, features.shape[1])
    elif trap == "twins":  # only their difference tells of the label
        features[:, 1] = 1e4 * features[:, 1]
        features[:, 0] = features[:, 1] + 1e-4 * features[:, 0]
    elif trap in ("huge", "tiny"):
        features[:, : any_of(1, None)] *= 10.0 ** (any_of(8, 9, 20, 39, 42) * (1 if trap == "huge" else -1))
    elif trap == "weights":
        weights = weights * 10.0 ** (any_of(10, 30) * random.uniform(-1, 1, len(weights)))
    elif trap == "bytes":
        features = np.minimum(np.round(60 * np.abs(features)), 255) / any_of(1, 255)
    if np.abs(features).max() < 1e38 and trap != "twins":
        features = features.astype(any_of(np.float32, np.float64) if classes > 2 else np.float32)
    settings = ConvexSettings(
        loss,
        penalty,
        lam=10.0 ** random.uniform(-6, 0),
        solver=solver,
        intercept=any_of(False, True, True),
        multiclass="softmax" if loss == "logistic" else "ovr",
        epsilon=any_of(1e-2, 1e-4, 1e-6, 1e-8, 1e-10),
        max_epochs=any_of(2, 10, 300, 300),
        seed=seed,
    )
    return oracle.Case(features, labels, weights), settings, any_of(False, False, True)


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


def is_narrow(problem, _):
    return problem.rounded is not problem


def fit_narrow(case, settings, is_sparse, is_reckless=False, **run):
    """As if the matrix were large, wide and stored. A reckless fit is narrow even where that cannot serve."""
    features = sparse.csr_array(case.features) if is_sparse else case.features
    with (
        patch.multiple(matrix, _WORTH_NARROWING=0, _WORTH_KEEPING=0, _NARROW=0),
        patch.object(preconditioners, "exact_is_cheap", lambda *_: settings.seed % 2),
        patch.object(narrow, "serves", is_narrow if is_reckless else narrow.serves),
    ):
        data = training_set(features, case.labels, case.weights, cache=lambda _, make: make())
        return train(data, settings, run=Run(**run))


def check_narrow(seed):
    (case, settings, is_sparse), events = draw_narrow(seed), []
    result = fit_narrow(case, settings, is_sparse, seed % 3 > 0, on_progress=events.append)
    if not result.proof:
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
    wide = case._replace(features=case.features.astype(np.longdouble))
    own = oracle.objective(wide, settings, coef, result.model.intercept)
    sizes = np.abs(wide.features) @ np.abs(coef) + np.abs(result.model.intercept)
    rounding = 4 * np.finfo(float).eps * np.average(sizes.sum(axis=1), weights=case.weights)
    if abs(result.metrics.objective - own) > 1e-12 * own + rounding:
        return "FALSE OBJECTIVE"
    theirs = oracle.objective(wide, settings, *cones.optimum(case, settings, bounded))
    reports = [*(event for event in events if event.stage == "fit"), result.metrics]
    if any(each.objective - each.duality_gap > np.fmin(own, theirs) * (1 + 1e-12) for each in reports):
        return "FALSE BOUND"
    if not theirs <= own + 1e-3 * own:
        return "Clarabel failed"
    return "converged" if result.converged else "stopped early"


def any_is_false(check_one, count, pool):
    outcomes = Counter()
    for seed, outcome in enumerate(pool.map(check_one, range(count), chunksize=50)):
        outcomes[outcome] += 1
        if outcome.isupper() or seed % 5000 == 4999:
            print(f"seed {seed}: {outcome}; so far {dict(outcomes)}", flush=True)
    print(check_one.__name__, dict(outcomes), flush=True)
    return any(outcome.isupper() for outcome in outcomes)


def prepare():
    warnings.simplefilter("ignore")
    threads.use(1)


if __name__ == "__main__":
    count = int(sys.argv[1])
    counts = {check: count - count // 3, check_narrow: count // 3, check_additive: count // 10}
    with ProcessPoolExecutor(threads.CORES, initializer=prepare) as pool:
        sys.exit(sum(any_is_false(*each, pool) for each in counts.items()))
