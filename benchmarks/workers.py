"""A 10-fold job on one one-thread worker, and on two."""

import tempfile
from pathlib import Path

from benchmarks.harness import median_seconds, print_table, run_job, upload
from benchmarks.problems import load
from tests.support import backends
from tests.support.cluster import cluster

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        backends.external_parts() as settings,
        cluster(Path(folder), settings | {"RISKMIN_THREADS": "1"}) as site,
    ):
        spec = {"dataset_id": upload(site.api, *load("parity")), "lambda": 1e-5, "validation": {"folds": 10}}
        one, _ = median_seconds(lambda: run_job(site.api, spec))
        site.start("second")
        site.wait_for_workers(2)
        two, _ = median_seconds(lambda: run_job(site.api, spec))
        print_table(["one worker, s", "two, s", "ratio"], [(one, two, one / two)])
