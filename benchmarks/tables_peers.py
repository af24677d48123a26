"""AutoGluon's and InterpretML's side of benchmarks/tables.py. Each runs in an environment of its own.

`python tables_peers.py PEER TRAIN.csv TEST.csv RESULT.npz`. Only the fit is timed.
"""

import os
import sys
import tempfile
import time

import numpy as np
import pandas as pd

THREADS = len(os.sched_getaffinity(0))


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
    probabilities, classes, seconds = {"autogluon": autogluon, "ebm": ebm}[peer](*rows)
    np.savez(result_path, probabilities=probabilities, classes=np.array(classes, str), seconds=seconds)
