"""10-fold jobs on one one-thread worker and on two, and how soon a cancelled job frees its worker."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import describe_machine, print_table, run_job, timed, upload
from benchmarks.problems import load
from tests.support import backends
from tests.support.cluster import Cluster, cluster
from tests.support.processes import wait_until

FOLDED = {
    "parity, lambda 1e-5": {"lambda": 1e-5},
    "parity, lambda auto": {"lambda": "auto"},
    "3,000 digits, Gaussian SVM": {"model": "kernel", "C": 10},
    "3,000 digits, forest": {"model": "forest"},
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


@contextmanager
def site_with(*workers: str) -> Iterator[tuple[Cluster, dict]]:
    """One-thread workers, and the ids of their datasets."""
    with (
        tempfile.TemporaryDirectory() as folder,
        backends.redis_and_postgres() as settings,
        cluster(Path(folder), settings | {"RISKMIN_THREADS": "1"}, workers) as site,
    ):
        digits = upload(site.api, *(each[:3_000] for each in load("digits")))
        yield site, {"parity": upload(site.api, *load("parity")), "3,000 digits": digits}


def seconds_for(site: Cluster, datasets: dict, name: str, at_once: int = 1) -> float:
    data = next(id for each, id in datasets.items() if name.startswith(each))
    spec = FOLDED[name] | {"dataset_id": data, "validation": {"folds": 10}}
    with ThreadPoolExecutor(at_once) as pool:
        return timed(lambda: list(pool.map(partial(run_job, site.api), [spec] * at_once)))[0]


def compared(one: tuple[Cluster, dict], two: tuple[Cluster, dict], name: str) -> list[float]:
    """Back to back, as a machine's speed drifts. Two jobs at once show what its second core can give."""
    alone, shared, pair = seconds_for(*one, name), seconds_for(*two, name), seconds_for(*two, name, 2)
    return [alone, shared, alone / shared, 2 * alone / pair]


if __name__ == "__main__":
    describe_machine()
    with site_with("worker") as one, site_with("worker", "second") as two:
        rows = []
        for name in FOLDED:
            for warming in (one, two):
                seconds_for(*warming, name)
            rows.append((name, *np.median([compared(one, two, name) for _ in range(3)], axis=0)))
        print_table(["10 folds", "one worker, s", "two, s", "ratio", "ratio for two jobs at once"], rows)

        site, parity = one[0], {"dataset_id": one[1]["parity"]}
        cancels = [
            (name, max(seconds_to_cancel(site, parity | spec, after) for after in (0.3, 0.9, 1.7, 2.5)))
            for name, spec in CANCELLED.items()
        ]
        print_table(["job", "slowest of four cancels, s"], cancels)
