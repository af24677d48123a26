"""A worker's peak memory on each problem, and how time and memory grow with the rows.

Run it on a warm kernel cache, after the race say: the compiler takes memory of its own.
"""

import numpy as np
from scipy import sparse

from benchmarks.harness import median_seconds, print_table, run_job, upload, watched_worker
from benchmarks.problems import PROBLEMS, load

ROWS = (100_000, 1_000_000)
SPECS = [{"penalty": "l2"}, {"penalty": "l1"}, {"loss": "hinge"}]


def float64_megabytes(features):
    return (features.nnz * 12 if sparse.issparse(features) else features.size * 8) / 1e6


def memory(problem):
    features, labels = load(problem.data)
    with watched_worker() as (api, peak):
        spec = problem.spec(upload(api, features, labels))
        for intercept in (False, True):
            run_job(api, spec | {"intercept": intercept})
        return problem.name, round(peak()), round(2 * float64_megabytes(features) + 300)


def made_up(layout, rows):
    random = np.random.default_rng(0)
    if layout == "dense":
        features = random.normal(size=(rows, 50))
    else:
        features = sparse.random_array((rows, 20_000), density=1e-3, format="csr", rng=random)
    scores = features @ np.random.default_rng(1).normal(size=features.shape[1])
    return features, (scores + random.logistic(size=rows) > 0).astype(np.int64)


def growth(layout, spec):
    figures = []
    for rows in ROWS:
        with watched_worker() as (api, peak):
            body = spec | {"dataset_id": upload(api, *made_up(layout, rows)), "lambda": 1e-5}
            seconds, job = median_seconds(lambda body=body: run_job(api, body))
            assert api.model_of(job)["converged"]
            figures.append((seconds, round(peak())))
    (seconds, megabytes), (more_seconds, more_megabytes) = figures
    name = f"{layout}, {next(iter(spec.values()))}"
    return name, seconds, more_seconds, more_seconds / seconds, megabytes, more_megabytes


def main():
    print_table(["problem", "peak, MB", "limit, MB"], map(memory, PROBLEMS))
    print_table(
        [
            "data, model",
            *(f"{rows:,} rows, s" for rows in ROWS),
            "ratio",
            *(f"{rows:,} rows, MB" for rows in ROWS),
        ],
        (growth(layout, spec) for layout in ("dense", "sparse") for spec in SPECS),
    )


if __name__ == "__main__":
    main()
