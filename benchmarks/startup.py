"""From the command to a finished job on a small table, on an empty kernel cache and then on a full one."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_job
from tests.support import files
from tests.support.server import serve

FAMILIES = ["linear", "kernel", "mlp", "forest", "boosting", "auto"]


def small_table():
    random = np.random.default_rng(0)
    x, z, levels = random.normal(size=500), random.normal(size=500), random.integers(8, size=500)
    labels = np.digitize(x + levels % 2 + random.normal(size=500), [0, 1])
    return files.table(x=x.tolist(), z=z.tolist(), level=[f"l{each}" for each in levels], y=labels.tolist())


def start(folder, family):
    """The job is posted as soon as the server is ready, so nothing is compiled ahead."""
    began = time.perf_counter()
    with serve(folder, {"RISKMIN_CACHE_DIR": str(folder.parent / "cache")}) as api:
        run_job(api, {"dataset_id": api.upload(small_table())["id"], "target": "y", "model": family})
        return time.perf_counter() - began


def line(family):
    with tempfile.TemporaryDirectory() as folder:
        empty, full = (start(Path(folder, name), family) for name in ("first", "second"))
    return f"`{family}`", *(f"{each:.1f}" for each in (empty, full, empty - full))


if __name__ == "__main__":
    print_table(
        ["family", "empty cache, s", "full cache, s", "compiling, s"], map(line, sys.argv[1:] or FAMILIES)
    )
