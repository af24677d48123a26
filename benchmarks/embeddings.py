"""Softmax on dense embeddings through a real server, beside ten passes over them by BLAS in float32.

python -m benchmarks.embeddings
"""

import statistics
from functools import partial

import numpy as np

from benchmarks.harness import (
    describe_machine,
    median_seconds,
    print_table,
    run_job,
    timed,
    timed_peer,
    upload,
    watched_worker,
)

ROWS, WIDTH, CLASSES, PASSES, RUNS = 100_000, 384, 100, 10, 3
JOBS = {"lambda 1e-6": {"lambda": 1e-6}, "no settings": {}}


def made_up(rows, seed):
    """A row is unit noise plus 0.17 times its class's centre. Column j is divided by the root of j."""
    centres, random = np.random.default_rng(0).normal(size=(CLASSES, WIDTH)), np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=rows)
    features = random.standard_normal((rows, WIDTH), np.float32)
    features += (0.17 * centres).astype(np.float32)[labels]
    features /= np.sqrt(np.arange(1, WIDTH + 1, dtype=np.float32))
    return features, labels


def limit(features):
    """The seconds of the products alone, on every core."""
    coef = np.ones((WIDTH, CLASSES), np.float32)
    scores = np.empty((len(features), CLASSES), np.float32)

    def passes():
        for _ in range(PASSES):
            features.T @ np.matmul(features, coef, out=scores)

    return timed_peer(lambda: median_seconds(passes))[1][0]


def measured(settings, features, labels):
    """The median of first jobs, each on an upload of its own; and the worker's peak after one of them."""
    times, peak = [], None
    with watched_worker() as (api, peak_megabytes):
        other = {"id": upload(api, *made_up(ROWS // 10, 2))}
        run_job(
            api, {"dataset_id": other["id"], "lambda": 1e-3, "validation": {"fraction": 0.2}}
        )  # loads code
        for _ in range(RUNS):
            spec = {"dataset_id": upload(api, features, labels), **settings}
            seconds, job = timed(partial(run_job, api, spec))
            times, peak = [*times, seconds], peak or round(peak_megabytes())
        model = api.read(f"/models/{job['model_id']}")
        assert model["converged"], model
        loss = api.evaluate(model, other)["log_loss"]
    return statistics.median(times), max(times), f"{model['lambda']:.3g}", f"{loss:.4f}", peak


def main():
    describe_machine()
    features, labels = made_up(ROWS, 1)
    least = limit(features)
    print(f"{PASSES} passes by BLAS take {least:.2f} s")
    found = {name: measured(settings, features, labels) for name, settings in JOBS.items()}
    print_table(
        ["job", "times BLAS", "seconds", "slowest", "lambda", "log loss on new rows", "worker's peak, MB"],
        ([name, figures[0] / least, *figures] for name, figures in found.items()),
    )


if __name__ == "__main__":
    main()
