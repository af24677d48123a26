"""What every benchmark needs: a real server, and a stopwatch."""

import os
import re
import statistics
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from tests.support import CHECKOUT, files
from tests.support.api import expect
from tests.support.processes import background
from tests.support.server import SCRIPTS, environment, serve

DOCS = CHECKOUT / "docs"


@contextmanager
def server(settings=None):
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder), settings) as api:
        yield api


@contextmanager
def watched_worker(prefix=(), settings=None):
    """A new server, and a function that gives its worker's peak resident megabytes, mapped files included."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [*prefix, SCRIPTS / "riskmin", "worker", "--data-dir", folder / "data"]
        with (
            background(command, folder / "worker.log", env=environment(settings)) as worker,
            serve(folder, settings, workers=0) as api,
        ):
            yield api, lambda: peak_megabytes(worker.pid)


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def upload(api, features, labels):
    if sparse.issparse(features):
        content = files.saved("sparse.npz", lambda file: sparse.save_npz(file, features, compressed=False))
    else:
        content = files.npy(features)
    return api.upload(content, files.npy(labels))["id"]


def timed(action):
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def timed_peer(action):
    """With every core: importing the solvers leaves BLAS one."""
    with threadpool_limits(len(os.sched_getaffinity(0))), warnings.catch_warnings(action="ignore"):
        return timed(action)


def median_seconds(action, runs=3):
    """The median time after one warm-up, and the last result."""
    action()
    times, results = zip(*(timed(action) for _ in range(runs)), strict=True)
    return statistics.median(times), results[-1]


def run_job(api, spec):
    """From POST /train to the finished job."""
    job = expect(api.post("/train", params={"wait": 300}, json=spec), 202)
    while job["status"] in ("queued", "running"):
        job = api.finish(job)
    assert job["status"] == "succeeded", job
    return job


def describe_machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"{processor}, {len(os.sched_getaffinity(0))} cores, BLAS kernel {', '.join(kernels)}")


def print_table(header, rows):
    """In Markdown, for the docs."""

    def show(row):
        print(
            "|",
            " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
            flush=True,
        )

    print()
    show(header)
    print("|---" * len(header) + "|")
    for row in rows:
        show(row)
