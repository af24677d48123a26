"""The peers' side of benchmarks/tables.py. Each runs in an environment of its own.

`python tables_peers.py PEER TRAIN.csv TEST.csv RESULT.npz`. Only the fit is timed.
"""

import os
import sys
import tempfile
import time

import numpy as np
import pandas as pd

THREADS = len(os.sched_getaffinity(0))


def lightgbm(train, test):
    """The mean of five folds' models, each stopped by its held-out rows."""
    from lightgbm import LGBMClassifier, early_stopping
    from sklearn.model_selection import StratifiedKFold

    labels, classes = pd.factorize(train["label"], sort=True)
    both = pd.concat([train.drop(columns="label"), test])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
    both.columns = [f"column_{at}" for at in range(both.shape[1])]  # it refuses some punctuation
    train, test, models = both[: len(train)], both[len(train) :], []
    start = time.perf_counter()
    for seen, held in StratifiedKFold(5, shuffle=True, random_state=0).split(train, labels):
        model = LGBMClassifier(learning_rate=0.05, n_estimators=3000, n_jobs=THREADS, verbose=-1)
        stopping = [early_stopping(50, verbose=False)]
        model.fit(
            train.iloc[seen], labels[seen], eval_X=train.iloc[held], eval_y=labels[held], callbacks=stopping
        )
        models.append(model)
    seconds = time.perf_counter() - start
    return np.mean([model.predict_proba(test) for model in models], axis=0), classes, seconds


def autogluon(train, test):
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", eval_metric="log_loss", path=folder)
        start = time.perf_counter()
        # One level: in two minutes, its trial of whether stacking helps would take a quarter of the time.
        predictor.fit(
            train,
            presets="best_quality",
            time_limit=120,
            num_cpus=THREADS,
            num_stack_levels=0,
            dynamic_stacking=False,
        )
        seconds = time.perf_counter() - start
        probabilities = predictor.predict_proba(test)
    return probabilities.to_numpy(), probabilities.columns, seconds


def ebm(train, test):
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(outer_bags=4, n_jobs=THREADS)
    start = time.perf_counter()
    model.fit(train.drop(columns="label"), train["label"])
    seconds = time.perf_counter() - start
    return model.predict_proba(test), model.classes_, seconds


if __name__ == "__main__":
    peer, train_path, test_path, result_path = sys.argv[1:]
    rows = pd.read_csv(train_path, dtype={"label": str}), pd.read_csv(test_path).drop(columns="label")
    probabilities, classes, seconds = {"lightgbm": lightgbm, "autogluon": autogluon, "ebm": ebm}[peer](*rows)
    np.savez(result_path, probabilities=probabilities, classes=np.array(classes, str), seconds=seconds)
