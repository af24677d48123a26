"""How well `?worst=true` finds labels that were changed at random, beside cleanlab.

`python -m benchmarks.wrong_labels [--seeds N] [--tables ...] [--models ...]`. `credit` is for reporting, so
try another ranking on other tables.
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from cleanlab.count import estimate_cv_predicted_probabilities
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import print_table, server
from benchmarks.suite import read_part, trained

SHARE = 0.03
PEERS = {
    "logistic regression": make_pipeline(
        SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000)
    ),
    "histogram boosting": HistGradientBoostingClassifier(random_state=0),
}


def flipped(labels, random):
    """Some get another class's code."""
    rows, classes = random.choice(len(labels), round(SHARE * len(labels)), replace=False), labels.max() + 1
    changed = labels.copy()
    changed[rows] = (labels[rows] + random.integers(1, classes, len(rows))) % classes
    return changed


def by_cleanlab(labels, probabilities, method="self_confidence", **options):
    return get_label_quality_scores(labels, probabilities, method=method, **options).argsort(kind="stable")


def rankings(api, models, features, labels, seed):
    """Each is the rows, from the likeliest wrong label on."""
    for name in models:
        _, model = trained(api, {"model": name, "validation": {"folds": 5}}, features.assign(label=labels))
        rows = pd.DataFrame(api.items(f"/models/{model['id']}/held_out", worst=True, limit=1000))
        assert sorted(rows["row"]) == list(range(len(labels))), "some rows were not held out"
        yield f"riskmin {name}", rows["row"].to_numpy()
        if labels.max() == 1:  # the list then tells all the probabilities
            own = rows.sort_values("row")["probability"].to_numpy()[:, None]
            ours = np.where(labels[:, None] == [0, 1], own, 1 - own)
            yield f"cleanlab on riskmin {name}", by_cleanlab(labels, ours)
            yield f"cleanlab on riskmin {name}, adjusted", by_cleanlab(labels, ours, adjust_pred_probs=True)
    numbers = pd.get_dummies(features).to_numpy(float)
    for name, peer in PEERS.items():
        probabilities = estimate_cv_predicted_probabilities(numbers, labels, peer, seed=seed)
        yield f"cleanlab, {name}", by_cleanlab(labels, probabilities)
        if labels.max() > 1:  # of two classes, it is the same order
            yield f"cleanlab, {name}, by margin", by_cleanlab(labels, probabilities, "normalized_margin")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--tables", nargs="+", default=["credit"])
    parser.add_argument("--models", nargs="+", default=["linear", "auto"])
    arguments = parser.parse_args()
    with server() as api:
        for table in arguments.tables:
            features, figures = read_part(table, "train"), defaultdict(list)
            truth = features.pop("label").factorize(sort=True)[0]
            for seed in range(arguments.seeds):
                labels = flipped(truth, np.random.default_rng(seed))
                for name, order in rankings(api, arguments.models, features, labels, seed):
                    is_wrong = (labels != truth)[order]
                    precision = average_precision_score(is_wrong, -np.arange(len(order)))
                    figures[name].append((precision, is_wrong[: is_wrong.sum()].mean()))
            header = [table, "average precision", f"precision in the top {is_wrong.sum()}"]
            print_table(header, [(name, *map(mean_of, np.transpose(own))) for name, own in figures.items()])


def mean_of(values):
    """With its standard error."""
    return f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(len(values)):.3f}"


if __name__ == "__main__":
    main()
