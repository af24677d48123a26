"""Other libraries, each posed our objective. `prepare` is not timed; it returns tolerance -> weights."""

import os
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from liblinear import liblinearutil
from scipy import sparse
from skglm.datafits import Logistic
from skglm.penalties import L1
from skglm.solvers import ProxNewton
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info

from benchmarks.problems import load

# cyanure brings an old OpenBLAS, which takes a processor that it does not know for a Pentium 4.
os.environ["OPENBLAS_CORETYPE"] = next(
    pool["architecture"] for pool in threadpool_info() if "architecture" in pool
)
from cyanure.estimators import Classifier

THREADS = 2
warnings.filterwarnings("ignore", module="cyanure|skglm|sklearn")


class Peer(NamedTuple):
    name: str
    prepare: Callable
    tolerances: list[float]  # tried in turn, until the peer arrives


def ladder(loosest, steps=9):
    exponent = round(np.log10(loosest))
    return [float(f"{(1, 0.3)[step % 2]}e{exponent - step // 2}") for step in range(steps)]


def cost(problem, rows):
    return 1 / (problem.lam * rows * (2 if problem.penalty == "l2" else 1))


def liblinear(options, loosest):
    def prepare(problem):
        features, labels = load(problem.data)
        data = liblinearutil.problem(2.0 * labels - 1, sparse.csr_matrix(features))

        def solve(tolerance):
            flags = f"-q {options} -c {cost(problem, len(labels))} -e {tolerance}"
            model = liblinearutil.train(data, liblinearutil.parameter(flags))
            return model.get_labels()[0] * np.ctypeslib.as_array(model.w, (features.shape[1],))

        return solve

    return Peer(f"LIBLINEAR {options}", prepare, ladder(loosest))


def cyanure(loosest):
    def prepare(problem):
        features, labels = load(problem.data)
        features = features.astype(np.float32)
        settings = {
            "loss": "logistic" if labels.max() == 1 else "multiclass-logistic",
            "penalty": problem.penalty,
            "lambda_1": problem.lam * (2 if problem.penalty == "l2" else 1),
            "fit_intercept": False,
            "n_threads": THREADS,
            "verbose": False,
        }
        return lambda tolerance: Classifier(tol=tolerance, **settings).fit(features, labels).coef_

    return Peer("cyanure, float32", prepare, ladder(loosest))


def scikit_learn(solver, dtype, loosest):
    def prepare(problem):
        features, labels = load(problem.data)
        features = features.astype(dtype)
        settings = {"C": cost(problem, len(labels)), "solver": solver, "fit_intercept": False}
        return lambda tolerance: LogisticRegression(tol=tolerance, **settings).fit(features, labels).coef_.T

    return Peer(f"scikit-learn {solver}, {dtype}", prepare, ladder(loosest))


def skglm(loosest):
    def prepare(problem):
        features, labels = load(problem.data)
        features, signs = sparse.csc_matrix(features), 2.0 * labels - 1

        def solve(tolerance):
            solver = ProxNewton(tol=tolerance, fit_intercept=False, max_iter=100)
            return solver.solve(features, signs, Logistic(), L1(problem.lam))[0]

        return solve

    return Peer("skglm", prepare, ladder(loosest))


PEERS = {
    "parity-logistic-l2": [
        cyanure(1e0),
        liblinear("-s 0 -m 2", 1e-2),
    ],
    "parity-logistic-l1": [liblinear("-s 6 -m 2", 1e-1), cyanure(1e1)],
    "parity-hinge-l2": [liblinear("-s 3 -m 2", 1e0)],
    "digits-logistic-l2": [scikit_learn("newton-cg", "float32", 1e-4)],
    "news-logistic-l1": [skglm(1e-6)],
    "news-logistic-l2": [liblinear("-s 7", 1e1)],
    "news-hinge-l2": [liblinear("-s 3", 1e-2)._replace(tolerances=[1e-2, 3e-3, 2e-3, 1.5e-3, 1e-3, 3e-4])],
}
