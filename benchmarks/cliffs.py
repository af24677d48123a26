"""Ordinary shapes of made-up data on which a method can be many times too slow. Name some to run those."""

import itertools
import string
import sys

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.harness import (
    describe_machine,
    median_seconds,
    print_table,
    run_job,
    server,
    timed,
    timed_peer,
    upload,
    watched_worker,
)

MOST_SECONDS = 60


def clusters(rows, width, classes, seed=0):
    random, labels = np.random.default_rng(seed), np.arange(rows) % classes
    return random.normal(size=(classes, width))[labels] + random.normal(size=(rows, width)), labels


def sparse_rows(rows, width, draw, seed=0):
    """Twenty entries a row, and labels from planted weights on their logarithms."""
    random = np.random.default_rng(seed)
    columns = np.sort([random.choice(width, 20, replace=False) for _ in range(rows)]).ravel()
    features = sparse.csr_array((draw(random, 20 * rows), columns, 20 * np.arange(rows + 1)), (rows, width))
    scores = features.log1p() @ random.normal(size=width)
    return features, (scores + scores.std() / 4 * random.logistic(size=rows) > 0).astype(np.int64)


def counts(random, size):
    return np.ceil(random.lognormal(1, 3, size))


def with_levels(rows, levels):
    random = np.random.default_rng(0)
    table, level = (
        pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde")),
        np.arange(rows) % levels,
    )
    is_high = table["a"] + random.normal(size=levels)[level] + random.logistic(size=rows) > 0
    return table.assign(level=[f"l{each}" for each in level], label=is_high.astype(int))


def noisy(rows):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, 15))
    return features, (features @ random.normal(size=15) + 2 * random.logistic(size=rows) > 0).astype(np.int64)


def long_texts(rows):
    """A thousand words each, from 200,000. One word in a hundred depends on the class."""
    random, labels = np.random.default_rng(0), np.arange(rows) % 2
    words = random.integers(200_000, size=(rows, 1000))
    words[:, :10] = random.integers(100, size=(rows, 10)) + 100 * labels[:, None]
    spelled = np.array(["".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=4)])
    return pd.DataFrame({"text": [" ".join(row) for row in spelled[words].tolist()], "label": labels})


def of_table(api, table, **options):
    content = "table.csv", table.to_csv(index=False).encode()
    return {"dataset_id": api.upload(content, **options)["id"], "target": "label"}


def of_matrix(api, features, labels):
    return {"dataset_id": upload(api, features, labels)}


def job(api, data, spec):
    """Its seconds and its model. Each run is the first on a new dataset, and one before them is not timed."""
    runs = []
    for _ in range(4):
        full = data() | spec | {"max_seconds": MOST_SECONDS}
        runs.append(timed(lambda full=full: run_job(api, full)))
        if len(runs) > 1 and runs[-1][0] > 5:
            break
    return np.median([seconds for seconds, _ in runs[1:]]), api.model_of(runs[-1][1])


def ending(model):
    return "converged" if model["converged"] else f"epsilon {model['metrics']['epsilon_reached']:.2g}"


def peer_seconds(action):
    return timed_peer(action)[0]


def empty_columns():
    narrow, labels = sparse_rows(2000, 4000, lambda random, size: random.random(size))
    places = np.sort(np.random.default_rng(0).choice(2**24, 4000, replace=False))
    wide = sparse.csr_array((narrow.data, places[narrow.indices], narrow.indptr), (2000, 2**24))
    for family in ("linear", "forest"):
        figures = []
        for features in (wide, narrow):
            with watched_worker() as (api, peak):
                seconds, _ = job(api, lambda x=features: of_matrix(api, x, labels), {"model": family})
                figures.append((seconds, f"{peak():.0f} MB"))
        (ours, memory), (beside, its_memory) = figures
        yield f"2^24 columns, `{family}`", ours, "4,000 columns", beside, f"{memory} against {its_memory}"


def many_classes():
    features, labels = clusters(10_000, 64, 1000)
    with server() as api:
        seconds, model = job(api, lambda: of_matrix(api, features, labels), {"lambda": 1e-4})
    peer = LogisticRegression(C=1 / (2e-4 * len(labels)), max_iter=1000)
    yield (
        "1,000 classes, softmax",
        seconds,
        "scikit-learn",
        peer_seconds(lambda: peer.fit(features, labels)),
        ending(model),
    )


def many_pairs():
    features, labels = clusters(5000, 30, 100)
    with server() as api:
        seconds, model = job(api, lambda: of_matrix(api, features, labels), {"model": "kernel", "C": 1})
    yield (
        "100 classes, SVM",
        seconds,
        "`SVC`",
        peer_seconds(lambda: SVC().fit(features, labels)),
        ending(model),
    )


def heavy_tails():
    data = sparse_rows(20_000, 5000, counts)
    with server() as api:
        for name, spec in [("hinge", {"loss": "hinge"}), ("`l1` logistic", {"penalty": "l1"})]:
            seconds, model = job(api, lambda: of_matrix(api, *data), spec | {"C": 1})
            yield f"heavy-tailed counts, {name}", seconds, "", "", ending(model)


def many_levels():
    def an_epoch(api, levels):
        spec = of_table(api, with_levels(100_000, levels), types='{"level": "category"}')
        events = api.items(f"/jobs/{run_job(api, spec | {'model': 'mlp', 'max_epochs': 4})['id']}/progress")
        ends = [event["seconds"] for event in events if event["stage"] == "fit"][:4]
        return np.median(np.diff(ends))

    with server() as api:
        yield "50,000 levels, an epoch of `mlp`", an_epoch(api, 50_000), "500 levels", an_epoch(api, 500), ""


def large_forest():
    features, labels = noisy(300_000)
    with server() as api:
        data = of_matrix(api, features, labels)
        model = api.model_of(run_job(api, data | {"model": "forest", "forest": {"min_leaf": 1}}))
        seconds, _ = median_seconds(lambda: api.post("/predict", json={"model_id": model["id"]} | data))
    peer = RandomForestClassifier(n_jobs=-1).fit(features, labels)
    yield (
        "a forest predicts 300,000 rows",
        seconds,
        "scikit-learn",
        peer_seconds(lambda: peer.predict(features)),
        "",
    )


def forest_of_texts():
    table = long_texts(4000)
    with watched_worker() as (api, peak):
        seconds, model = job(api, lambda: of_table(api, table), {"model": "forest"})
        note = f"{peak():.0f} MB, {model['validation']['error_rate']:.1%} error"
    forest = RandomForestClassifier(n_jobs=-1)
    beside = peer_seconds(lambda: forest.fit(TfidfVectorizer().fit_transform(table["text"]), table["label"]))
    yield "a forest on long texts", seconds, "scikit-learn", beside, note


CLIFFS = [empty_columns, many_classes, many_pairs, heavy_tails, many_levels, large_forest, forest_of_texts]

if __name__ == "__main__":
    describe_machine()
    chosen = [cliff for cliff in CLIFFS if cliff.__name__ in sys.argv or len(sys.argv) == 1]
    print_table(["job", "s", "beside", "s", "note"], (line for cliff in chosen for line in cliff()))
