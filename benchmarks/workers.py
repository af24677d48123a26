"""10-fold jobs on one one-thread worker and on two, and how soon a cancelled job frees its worker."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import median_seconds, print_table, run_job, upload
from benchmarks.problems import load
from tests.support import backends
from tests.support.cluster import Cluster, cluster
from tests.support.processes import wait_until

FOLDED = {
    "parity, lambda 1e-5": {"lambda": 1e-5},
    "parity, lambda auto": {"lambda": "auto"},
    "10,000 digits, Gaussian SVM": {"model": "kernel", "C": 10},
    "10,000 digits, forest": {"model": "forest", "forest": {"trees": 50}},
}
CANCELLED = {
    "lbfgs": {"lambda": 1e-9, "epsilon": 1e-12},
    "newton, l1": {"penalty": "l1", "lambda": 1e-7, "epsilon": 1e-12},
    "dual_cd": {"loss": "hinge", "lambda": 1e-9, "solver": "dual_cd"},
    "sgd": {"lambda": 1e-9, "solver": "sgd", "max_epochs": 1000},
    "auto": {"penalty": "l1"},
    "kernel": {"model": "kernel", "C": 10},
    "mlp": {"model": "mlp"},
    "forest": {"model": "forest"},
}


def seconds_to_cancel(site: Cluster, spec: dict, after: float) -> float:
    """Until the worker logs that it has left the job."""
    job, stopped = site.api.submit(spec), site.log("worker").count("Cancelled")
    time.sleep(after)
    start = time.perf_counter()
    site.api.post(f"/jobs/{job['id']}/cancel").raise_for_status()
    wait_until(lambda: site.log("worker").count("Cancelled") > stopped, "the worker to stop")
    return time.perf_counter() - start


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        backends.external_parts() as settings,
        cluster(Path(folder), settings | {"RISKMIN_THREADS": "1"}) as site,
    ):
        data = {"dataset_id": upload(site.api, *load("parity"))}
        digits = {"dataset_id": upload(site.api, *(each[:10_000] for each in load("digits")))}
        specs = [
            (data if name.startswith("parity") else digits) | spec | {"validation": {"folds": 10}}
            for name, spec in FOLDED.items()
        ]
        one = [median_seconds(lambda spec=spec: run_job(site.api, spec))[0] for spec in specs]
        cancels = [
            (name, max(seconds_to_cancel(site, data | spec, after) for after in (0.3, 0.9, 1.7, 2.5)))
            for name, spec in CANCELLED.items()
        ]
        site.start("second")
        site.wait_for_workers(2)
        two = [median_seconds(lambda spec=spec: run_job(site.api, spec))[0] for spec in specs]
        rows = [(name, alone, both, alone / both) for name, alone, both in zip(FOLDED, one, two, strict=True)]
        print_table(["10 folds", "one worker, s", "two, s", "ratio"], rows)
        print_table(["job", "slowest of four cancels, s"], cancels)
