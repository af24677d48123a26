"""How long after its deadline, or a cancel, a large job ends. Give jobs' names to run only those."""

import sys
import time

import numpy as np
import pyarrow as pa

from benchmarks.harness import print_table, run_job, server, timed, upload
from tests.support import WDBC, files

SECONDS = 2
_RANDOM = np.random.default_rng(0)


def clusters(api, rows, width, classes):
    labels = _RANDOM.integers(classes, size=rows)
    features = _RANDOM.normal(size=(classes, width))[labels] + _RANDOM.normal(size=(rows, width))
    return {"dataset_id": upload(api, features, labels)}


def table(api, rows):
    features = _RANDOM.normal(size=(10, rows))
    columns = {f"x{at}": values for at, values in enumerate(features)}
    columns |= {
        "kind": _RANDOM.choice(list("abcde"), rows),
        "y": features[:3].sum(axis=0) > _RANDOM.normal(size=rows),
    }
    return {"dataset_id": api.upload(files.parquet(columns))["id"], "target": "y"}


def texts(api, rows, length):
    """Words by Zipf's law. One in fifty tells the class."""
    labels, words = _RANDOM.integers(2, size=rows), _RANDOM.zipf(1.2, (rows, length)) % 100_000
    words = np.where(_RANDOM.random(words.shape) < 0.02, 100_000 + 50 * labels[:, None] + words % 80, words)
    column = pa.array(" ".join(f"w{word}" for word in row) for row in words.tolist())
    dataset = api.upload(files.parquet({"text": column, "y": labels}), types='{"text": "text"}')
    return {"dataset_id": dataset["id"], "target": "y"}


JOBS = {
    "5,000 landmarks": (clusters, (20_000, 20, 2), {"model": "kernel", "kernel": {"landmarks": 5000}}),
    "kernel, 100 classes": (clusters, (5000, 30, 100), {"model": "kernel"}),
    "kernel, 200,000 rows": (table, (200_000,), {"model": "kernel"}),
    "hinge, 300 classes": (clusters, (15_000, 50, 300), {"loss": "hinge"}),
    "ovo, 200 classes": (clusters, (6000, 50, 200), {"multiclass": "ovo", "C": 1}),
    "softmax, 1,000 classes": (clusters, (10_000, 64, 1000), {}),
    "3-grams, 10 folds": (texts, (10_000, 300), {"text": {"ngrams": 3}, "validation": {"folds": 10}}),
    "a million rows, 50 folds": (table, (1_000_000,), {"validation": {"folds": 50}}),
    "forest, a million rows": (table, (1_000_000,), {"model": "forest", "validation": {"folds": 50}}),
    "forest, long texts": (texts, (4000, 1000), {"model": "forest"}),
    "mlp, text": (texts, (4000, 300), {"model": "mlp", "validation": {}}),
}


def measure(api, spec, tiny):
    run_job(api, spec | {"max_seconds": SECONDS})  # which loads the kernels
    seconds, job = timed(lambda: run_job(api, spec | {"max_seconds": SECONDS}))
    model, times = api.model_of(job), [event["seconds"] for event in api.items(f"/jobs/{job['id']}/progress")]
    error = api.evaluate(model, {"id": spec["dataset_id"]})["error_rate"]
    waits = []
    for delay in (0.5, 3.0):  # the worker is free when the next job has ended
        job = api.submit(spec)
        time.sleep(delay)
        api.post(f"/jobs/{job['id']}/cancel")
        waits.append(timed(lambda: run_job(api, tiny))[0])
    warnings = ", ".join(warning["code"] for warning in model["warnings"])
    return seconds, float(np.diff([0, *times]).max()), max(waits), f"{error:.1%}", warnings


def main(names):
    with server() as api:
        tiny = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "C": 1}
        print_table(
            [
                "job",
                f"with {SECONDS} s, ends after",
                "longest silence",
                "free after a cancel",
                "training error",
                "warnings",
            ],
            (
                (name, *measure(api, make(api, *shape) | spec, tiny))
                for name, (make, shape, spec) in JOBS.items()
                if name in names or not names
            ),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
