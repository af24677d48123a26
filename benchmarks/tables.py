"""Accuracy on the suite's tables: `auto` and `boosting` beside bagged LightGBM and CatBoost.

`python -m benchmarks.tables [--develop] [TABLE ...]`. With --develop the test parts are not read: a quarter
of each training part stands in for them. Work on the rules with that.
"""

import argparse

import catboost
import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.harness import describe_machine, print_table, server, timed
from benchmarks.suite import TABLES, Result, by_riskmin, losses, read, warm_up

SPECS = {
    "linear": {},
    "boosting": {"model": "boosting"},
    "auto": {"model": "auto"},
    "auto in 10 s": {"model": "auto", "max_seconds": 10},
}


def as_categories(train, test):
    both = pd.concat([train, test]).drop(columns="label")
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
    return both[: len(train)], both[len(train) :]


def bagged_lightgbm(train, labels, test):
    probabilities = []
    for seen, held in StratifiedKFold(5, shuffle=True, random_state=0).split(train, labels):
        model = lightgbm.LGBMClassifier(learning_rate=0.05, n_estimators=3000, n_jobs=2, verbose=-1)
        stopping = [lightgbm.early_stopping(50, verbose=False)]
        model.fit(
            train.iloc[seen], labels[seen], eval_X=train.iloc[held], eval_y=labels[held], callbacks=stopping
        )
        probabilities.append(model)
    return lambda: np.mean([model.predict_proba(test) for model in probabilities], axis=0)


def stopped_catboost(train, labels, test):
    names = list(train.select_dtypes("category"))
    train, test = (each.assign(**{name: each[name].cat.codes for name in names}) for each in (train, test))
    seen, held, seen_labels, held_labels = train_test_split(
        train, labels, test_size=0.2, stratify=labels, random_state=0
    )
    model = catboost.CatBoostClassifier(cat_features=names, verbose=False, allow_writing_files=False)
    model.fit(seen, seen_labels, eval_set=(held, held_labels), early_stopping_rounds=50)
    return lambda: model.predict_proba(test)


def by_peer(fit, train, test):
    """Only the fit is timed."""
    codes, classes = pd.factorize(train["label"], sort=True)
    features, test_features = as_categories(train, test)
    seconds, predict = timed(lambda: fit(features, codes, test_features))
    return Result(losses(predict(), classes, test["label"]), seconds)


def held_out_line(name, result):
    """The difference is in standard errors, from both sets of rows."""
    test, held = result.losses, result.held_out
    error = test.std() * np.sqrt(1 / len(test) + 1 / held["rows"])
    figures = f"{held['log_loss']:.4f}", f"{test.mean():.4f}", (held["log_loss"] - test.mean()) / error
    return name, *figures, 1000 * result.one_row_seconds


def report(results):
    names = [name for name in next(iter(results.values())) if name != "LightGBM"]
    shares = {
        table: [own[name].losses.mean() / own["LightGBM"].losses.mean() for name in names]
        for table, own in results.items()
    }
    rows = [(table, f"{results[table]['LightGBM'].losses.mean():.4f}", *own) for table, own in shares.items()]
    rows.append(("geometric mean", "", *gmean([*shares.values()])))
    rows.append(("without leaves", "", *gmean([own for table, own in shares.items() if table != "leaves"])))
    rows = [(*row[:2], *(f"{share:.3f}" for share in row[2:])) for row in rows]
    print_table(["table", "LightGBM's log loss", *names], rows)
    seconds = [(table, *(f"{each.seconds:.1f}" for each in own.values())) for table, own in results.items()]
    print_table(["seconds", "LightGBM", *names], seconds)
    header = ["auto", "held-out log loss", "test", "difference, in standard errors", "one row, ms"]
    print_table(header, [held_out_line(table, own["auto"]) for table, own in results.items()])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--develop", action="store_true")
    arguments, results = parser.parse_args(), {}
    describe_machine()
    with server() as api:
        warm_up(api, SPECS["auto"])
        for table in arguments.tables:
            parts = read(table, arguments.develop)
            own = {
                "LightGBM": by_peer(bagged_lightgbm, *parts),
                "CatBoost": by_peer(stopped_catboost, *parts),
            }
            results[table] = own | {name: by_riskmin(api, spec, *parts) for name, spec in SPECS.items()}
            print(
                table,
                *(f"{each.losses.mean():.4f} in {each.seconds:.1f} s;" for each in results[table].values()),
                flush=True,
            )
        report(results)
        if "adult" in results:
            hinge = by_riskmin(api, {"loss": "hinge", "calibrate": True}, *read("adult", arguments.develop))
            share = hinge.losses.mean() / results["adult"]["linear"].losses.mean()
            print(f"\nOn adult, a calibrated hinge has {share:.3f} of logistic regression's log loss.")


if __name__ == "__main__":
    main()
