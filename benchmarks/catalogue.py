"""Every solver on WDBC, the cost of an epoch and of a path, and time against epsilon."""

import sys
import warnings

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, SGDClassifier

from benchmarks.harness import DOCS, median_seconds, print_table, run_job, server, timed
from benchmarks.problems import PROBLEMS, load
from riskmin.service.data.matrices import compact
from riskmin.solvers.convex import path
from riskmin.solvers.convex.registry import SOLVERS
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.linear.model import LinearFitter
from riskmin.solvers.families.registry import resolve
from riskmin.solvers.training import train
from tests.support import WDBC
from tests.support.fitting import training_set

EPOCHS = 10
COMPARED = ["sgd", "saga", "nesterov", "newton", "dual_cd"]


def on_wdbc():
    with server() as api:
        base = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"}

        def row(name, spec):
            seconds, job = median_seconds(lambda: run_job(api, base | spec))
            model = api.model_of(job)
            error_rate = (model["validation"] or model["metrics"])["error_rate"]
            return name, seconds, f"{error_rate:.1%}", model["stop_reason"]

        specs = {
            f"`{name}`": {"solver": name} | ({} if solver.penalties[0] == "none" else {"lambda": 1e-3})
            for name, solver in SOLVERS.items()
        }
        specs["no settings (cross-validated error)"] = {}
        print_table(["solver", "s", "error", "stopped by"], (row(*each) for each in specs.items()))


def made_up(rows, width=50):
    """Correlated columns, and labels from a logistic model."""
    random = np.random.default_rng(0)
    mixing = random.normal(size=(width, width)) / np.sqrt(width)
    features = random.normal(size=(rows, width)) @ mixing
    return features, (features @ random.normal(size=width) + random.logistic(size=rows) > 0).astype(np.int64)


def epoch_row(name, features, labels, solver):
    """Each side's whole fit, set-up and our certificates included, over the same number of epochs."""
    lam = 1e-5
    settings = ConvexSettings(lam=lam, solver=solver, max_epochs=EPOCHS, epsilon=1e-300)
    ours, fit = median_seconds(lambda: train(training_set(features, labels), settings))
    assert fit.metrics.epochs == EPOCHS
    peer = SGDClassifier("log_loss", alpha=2 * lam, max_iter=EPOCHS, tol=None)
    if solver == "saga":
        peer = LogisticRegression(C=1 / (2 * lam * len(labels)), solver="saga", max_iter=EPOCHS, tol=0)
    with warnings.catch_warnings(action="ignore"):
        theirs, _ = median_seconds(lambda: peer.fit(features, labels))
    return name, f"`{solver}`", round(1000 * ours / EPOCHS), round(1000 * theirs / EPOCHS)


def epochs():
    sets = {"made up, dense": made_up(200_000)}
    sets |= {name: (compact(load(name)[0].copy()), load(name)[1]) for name in ("parity", "news")}
    print_table(
        ["data", "solver", "an epoch, ms", "scikit-learn, ms"],
        (epoch_row(name, *data, solver) for name, data in sets.items() for solver in ("sgd", "saga")),
    )


def path_row(problem):
    features, labels = load(problem.data)
    settings = resolve(ConvexSettings(problem.loss, problem.penalty, lam=problem.lam), 2)
    fitter = LinearFitter(training_set(compact(features.copy()), labels), settings, Run())
    lambdas = np.geomspace(fitter.grid().largest, problem.lam, fitter.grid().points).tolist()

    def follow():
        """As a job does it: rough fits, and a proof at one lambda."""
        for solution in path.follow(fitter, lambdas, Run(stage="path"), 1e-3):
            assert solution.stop_reason == "epsilon"
        return solution, fitter.at(Run(), earlier=[solution])

    cold, _ = median_seconds(lambda: fitter.at(Run()))
    whole, (rough, proved) = timed(follow)
    assert proved.stop_reason == "epsilon"
    return problem.name, cold, whole, whole / cold, f"{rough.objective / proved.objective - 1:.0e}"


def paths():
    two_classes = (problem for problem in PROBLEMS if problem.data != "digits")
    print_table(
        ["problem", "cold fit, s", "path, s", "ratio", "excess of its last rough fit"],
        map(path_row, two_classes),
    )


def families():
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    for index, rows in enumerate((2_000, 500_000), 1):
        features, labels = made_up(rows)
        axes = figure.add_subplot(1, 2, index, title=f"{rows:,} rows", xscale="log", yscale="log")
        axes.set(xlabel="epsilon reached", ylabel="seconds", xlim=(2, 1e-8))
        for solver in COMPARED:
            events = []
            for seconds in (0.5, 10):  # the first run loads the kernels
                settings = ConvexSettings(
                    "logistic", lam=1e-4, solver=solver, epsilon=1e-8, max_seconds=seconds
                )
                events.clear()
                train(training_set(features, labels), settings, run=Run(events.append))
            curve = [(event.epsilon_reached, event.seconds) for event in events if event.iteration]
            axes.plot(*zip(*curve, strict=True), ".-", label=solver)
            arrivals = (
                next((f"{s:.3f}" for reached, s in curve if reached <= goal), "-") for goal in (1e-2, 1e-4)
            )
            print(f"{rows} rows, {solver}: seconds to 1e-2 and 1e-4:", *arrivals)
        axes.legend()
    figure.savefig(DOCS / "families.png", dpi=80)


if __name__ == "__main__":
    for part in (on_wdbc, epochs, paths, families):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
