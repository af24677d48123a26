"""Time and memory of importing folders of shards, by a server that may allocate only 1.5 GB.

The arguments are the megabytes of .npy, and of each other format. Anonymous memory is what a process has
allocated; mapped files are left out, as the system takes their pages back when it needs them.
"""

import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.harness import print_table
from tests.support import files
from tests.support.api import Api, expect
from tests.support.processes import background, free_port
from tests.support.server import SCRIPTS, environment

ALLOWED_BYTES = 1_500_000_000
SHARDS = 2  # so that a shard is far larger than a piece
RANDOM = np.random.default_rng(0)


def some_rows(rows=50_000):
    numbers = {f"x{at}": RANDOM.normal(size=rows) for at in range(12)}
    words = {f"c{at}": RANDOM.choice([f"level {each}" for each in range(30)], rows) for at in range(4)}
    return pa.table(numbers | words | {"day": RANDOM.integers(20_000, size=rows).astype("M8[D]")})


def write_npy(path, size):
    block = RANDOM.random((2500, 1000), np.float32)
    blocks = max(size // block.nbytes, 1)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (blocks * len(block), block.shape[1])}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines([block.data] * blocks)


def write_table(writer):
    def write(path, size):
        rows = some_rows()
        with writer(path, rows.schema) as file:
            while path.stat().st_size < size:
                file.write_table(rows)

    return write


def write_libsvm(path, size):
    values = RANDOM.random((1000, 1000)).round(4) * (RANDOM.random((1000, 1000)) < 0.05)
    _, block = files.libsvm(values, RANDOM.integers(2, size=len(values)))
    with path.open("wb") as file:
        file.writelines([block.rstrip() + b"\n"] * (size // len(block)))


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (ALLOWED_BYTES, ALLOWED_BYTES))


def usage(pid):
    """Anonymous megabytes, and seconds of CPU."""
    status, times = Path(f"/proc/{pid}/status").read_text(), Path(f"/proc/{pid}/stat").read_text().split()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024 / 1e6, (
        int(times[13]) + int(times[14])
    ) / 100


def line(name, write, megabytes):
    with tempfile.TemporaryDirectory() as temporary:
        folder, port = Path(temporary), free_port()
        (shards := folder / "shards").mkdir()
        for at in range(SHARDS):
            write(shards / f"part-{at}", megabytes * 10**6 // SHARDS)
        command = [SCRIPTS / "riskmin", "serve", "--port", str(port), "--workers", "0"]
        options = {"cwd": folder, "env": environment({"RISKMIN_IMPORT_ROOTS": shards.as_uri()})}
        with (
            Api(f"http://127.0.0.1:{port}") as api,
            background(command, folder / "log", api.is_alive, preexec_fn=limit_memory, **options) as server,
        ):
            began, (peak, before) = time.perf_counter(), usage(server.pid)
            state = expect(api.post("/imports", files={"uri": (None, shards.as_uri())}), 202)
            while (state := api.read(f"/imports/{state['id']}"))["status"] == "running":
                for _ in range(10):
                    peak = max(peak, usage(server.pid)[0])
                    time.sleep(0.02)
            seconds, cpu = time.perf_counter() - began, usage(server.pid)[1] - before
            assert state["status"] == "succeeded", (state, (folder / "log").read_text())
    return name, round(state["bytes_total"] / 1e6), f"{seconds:.1f}", f"{cpu:.1f}", round(peak)


if __name__ == "__main__":
    dense, others = map(int, sys.argv[1:] or (6000, 600))
    cases = [
        (".npy", write_npy, dense),
        ("CSV", write_table(csv.CSVWriter), others),
        ("Parquet", write_table(parquet.ParquetWriter), others),
        ("LIBSVM", write_libsvm, others),
    ]
    print_table(
        ["shards", "MB", "s", "CPU, s", "peak anonymous MB"], (line(*case) for case in cases if case[2])
    )
