"""A table and no settings, as the first job on a new dataset, beside LogisticRegressionCV and glmnet.

`python -m benchmarks.everyday [--develop] [TABLE ...]`, with --develop as in `tables.py`.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import OneHotEncoder

from benchmarks.harness import describe_machine, print_table, server, timed_peer
from benchmarks.suite import TABLES, Result, by_riskmin, losses, read, warm_up

LEAST_ROWS, LARGE_ROWS = 3000, 20_000
WIDE = 500  # columns. Beyond that, the peer is quicker on a sparse matrix
MOST_FOR_CHOLESKY = 1500  # weights. With more, newton-cholesky takes many times as long as lbfgs
GLMNET = """
suppressMessages(library(glmnet))
x <- as(readMM("x.mtx"), "CsparseMatrix")
if (nnzero(x) > length(x) / 2) x <- as.matrix(x)
y <- scan("y.txt", quiet = TRUE)
family <- if (max(y) > 1) "multinomial" else "binomial"
cat(system.time(cv.glmnet(x, y, family = family, alpha = 0, nfolds = 5, standardize = FALSE))[3])
"""
GLMNET_SECONDS = 10


def standardised(train, test):
    """Numbers standardised and filled by the training rows, and all else one-hot."""
    both = pd.concat([train, test]).drop(columns="label")
    numbers = both.select_dtypes("number")
    seen = numbers[: len(train)]
    numbers = ((numbers - seen.mean()) / seen.std(ddof=0).replace(0, 1)).fillna(0)
    features, others = numbers.to_numpy(np.float64), both.drop(columns=numbers.columns).astype(str)
    if len(others.columns):
        features = sparse.hstack([sparse.csr_array(features), OneHotEncoder().fit_transform(others)], "csr")
        features = features if features.shape[1] > WIDE else features.toarray()
    return features[: len(train)], features[len(train) :]


def median_run(run, first):
    """Of three. A run of over ten seconds varies little, and is not repeated."""
    runs = [first] if first.seconds > 10 else [first, run(), run()]
    return sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]


def by_scikit_learn(train, test):
    """With the quicker of two solvers."""
    features, test_features = standardised(train, test)
    labels, classes = pd.factorize(train["label"], sort=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    if len(train) > LARGE_ROWS:
        folds = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)

    def run(solver):
        model = LogisticRegressionCV(
            Cs=np.geomspace(1e-4, 1e3, 15), cv=folds, scoring="neg_log_loss", solver=solver, max_iter=1000
        )
        seconds, _ = timed_peer(lambda: model.fit(features, labels))
        return Result(losses(model.predict_proba(test_features), classes, test["label"]), seconds)

    is_small = features.shape[1] * len(classes) <= MOST_FOR_CHOLESKY
    solvers = ["lbfgs", "newton-cholesky"][: 1 + is_small]
    firsts = {name: run(name) for name in solvers}
    quicker = min(solvers, key=lambda name: firsts[name].seconds)
    return median_run(partial(run, quicker), firsts[quicker])


def glmnet_seconds(train, test):
    asked = shutil.which("Rscript") and subprocess.run(
        ["Rscript", "-e", "library(glmnet)"], capture_output=True
    )
    if not asked or asked.returncode:
        return "not installed"
    with tempfile.TemporaryDirectory() as folder:
        io.mmwrite(Path(folder, "x.mtx"), sparse.coo_array(standardised(train, test)[0]))
        np.savetxt(Path(folder, "y.txt"), pd.factorize(train["label"])[0], "%d")
        Path(folder, "fit.R").write_text(GLMNET)
        try:
            command = ["Rscript", "fit.R"]
            return float(
                subprocess.run(
                    command, cwd=folder, capture_output=True, timeout=GLMNET_SECONDS, check=True
                ).stdout
            )
        except subprocess.TimeoutExpired:
            return f"stopped at {GLMNET_SECONDS}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--develop", action="store_true")
    arguments, ratios = parser.parse_args(), []

    def lines(api):
        for table in arguments.tables:
            if len(read(table, False)[0]) <= LEAST_ROWS and table != "leaves":
                continue
            parts = read(table, arguments.develop)
            job = partial(by_riskmin, api, {}, *parts)
            ours, peer = median_run(job, job()), by_scikit_learn(*parts)
            ratios.append(peer.seconds / ours.seconds)
            share = f"{ours.losses.mean() / peer.losses.mean():.3f}"
            yield table, f"{ours.seconds:.3f}", peer.seconds, ratios[-1], share, glmnet_seconds(*parts)

    describe_machine()
    with server() as api:
        warm_up(api, {})
        header = ["table", "s", "scikit-learn, s", "ratio", "test log loss, as a share of its", "glmnet, s"]
        print_table(header, lines(api))
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
