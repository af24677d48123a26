"""A million rows of numbers and categories: an upload and a job with no settings, beside pyarrow."""

import argparse
import http.client
import json
import os
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import describe_machine, peak_megabytes, print_table, run_job, timed, watched_worker
from tests.support.processes import descendants

NUMBERS, LEVELS = 30, (5, 20, 200, 5000)
WARM_UP_ROWS = 200_000  # enough to load every kernel that the whole table needs
BOUNDARY = "5f0c1d7e9b3a48d2a6c4e8f1b7d93a20"


def write_table(path, rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((NUMBERS, rows)).round(3)
    codes = [(random.zipf(1.3, rows) - 1) % levels for levels in LEVELS]
    odds = x[0] * x[1] + np.sin(2 * x[2]) + x[3] - 2 + random.normal(size=LEVELS[-1])[codes[-1]]
    names = pa.array([f"v{code}" for code in range(max(LEVELS))])
    columns = {f"x{at}": each for at, each in enumerate(x)}
    columns |= {f"c{at}": names.take(each) for at, each in enumerate(codes)}
    columns["y"] = (odds + random.logistic(size=rows) > 0).astype(int)
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none", quoting_header="none"))


def send(api, path):
    """The kernel copies the file to the socket, so the sender takes little of the server's cores."""
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="{path.name}"\r\n\r\n'
    tail = f"\r\n--{BOUNDARY}--\r\n"
    headers = {
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Content-Length": len(head) + path.stat().st_size + len(tail),
    }
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port)
    with closing(connection), path.open("rb") as file:
        connection.request("POST", "/datasets", head.encode(), headers)
        connection.sock.sendfile(file)
        connection.send(tail.encode())
        reply = connection.getresponse()
        dataset = json.load(reply)
    assert reply.status == 201, dataset
    return dataset["id"]


def api_megabytes(api):
    """The API's process is the one that was given its port."""
    wanted = f"\0--port\0{api.base_url.port}\0"
    (pid,) = (
        each for each in descendants(os.getpid()) if wanted in Path(f"/proc/{each}/cmdline").read_text()
    )
    return peak_megabytes(pid)


def main(rows, runs):
    describe_machine()
    with tempfile.TemporaryDirectory() as folder, watched_worker() as (api, worker_megabytes):
        path, other = Path(folder, "long.csv"), Path(folder, "other.csv")
        write_table(path, rows)
        write_table(other, min(rows, WARM_UP_ROWS), seed=1)
        csv.read_csv(other)
        run_job(api, {"dataset_id": send(api, other), "target": "y"})

        def one_run():
            """Each uploads the file anew, so that every job is the first on its dataset."""
            parse = timed(lambda: csv.read_csv(path))[0]
            pa.default_memory_pool().release_unused()
            upload, dataset = timed(lambda: send(api, path))
            train, job = timed(lambda: run_job(api, {"dataset_id": dataset, "target": "y"}))
            model = api.model_of(job)
            assert model["converged"]
            return parse, upload, train, model["validation"]["log_loss"]

        *times, losses = zip(*(one_run() for _ in range(runs)), strict=True)
        parse = statistics.median(times[0])
        print(f"{rows:,} rows, {path.stat().st_size / 2**20:.0f} MiB. Held-out log loss {losses[-1]:.5f}")
        names = ("pyarrow's `read_csv`", "upload", "first job, no settings")
        peaks = ("", round(api_megabytes(api)), round(worker_megabytes()))
        print_table(
            ["what", "median, s", "least, s", "most, s", "times the parse", "API's or worker's peak, MB"],
            (
                (name, statistics.median(own), min(own), max(own), statistics.median(own) / parse, peak)
                for name, own, peak in zip(names, times, peaks, strict=True)
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
