"""A large log: outcomes, monitoring and erasure over HTTP, and the API's peak memory."""

import argparse
import re
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.harness import median_seconds, print_table, run_job, server, timed
from riskmin.service.backend import Backend
from riskmin.service.settings import Settings
from riskmin.service.store.log.segment import DAY
from tests.support.api import expect

_COLUMNS = [f"x{at}" for at in range(10)]
_AT_ONCE = 100_000


def draw(rows, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, len(_COLUMNS))).round(3)
    return values, np.where(values[:, :3].sum(axis=1) + random.logistic(size=rows) > 0, "yes", "no")


def deploy(api):
    values, labels = draw(5000, seed=0)
    lines = [",".join(map(str, row)) for row in [[*_COLUMNS, "y"], *np.c_[values, labels]]]
    dataset = api.upload(("rows.csv", "\n".join(lines).encode()))
    job = run_job(api, {"dataset_id": dataset["id"], "target": "y"})
    expect(api.put("/aliases/live", json={"model_id": job["model_id"], "log": {}}))


def fill(api, logs, rows, days):
    """With copies of what the server logs for one batch, under new ids and times. Return their labels."""
    values, labels = draw(_AT_ONCE, seed=1)
    for part in np.split(values, 20):
        instances = [dict(zip(_COLUMNS, row, strict=True)) for row in part.tolist()]
        api.predict({"id": "live"}, instances=instances)
    logs.settle()
    logged = list(logs.segments(log := logs.find("live")))
    batch = pa.concat_tables(each.table for each in logged).take(
        np.argsort(np.concatenate([each.times for each in logged]))
    )
    batch, began = batch.drop_columns(["id", "second", "checksum"]), time.time() - days * DAY
    logs.erase(log)
    for start in range(0, rows, _AT_ONCE):
        numbers = np.arange(start, start + _AT_ONCE)
        own = batch.append_column("id", pa.array(numbers).cast(pa.string()))
        own = own.append_column("time", pa.array(began + numbers * (days * DAY / rows)))
        logs.append(log, logged[0].model_id, logged[0].about, own)
    return log, labels.tolist()


def measure(rows, days):
    with server() as api:
        deploy(api)
        logs = Backend(Settings(data_dir=api.data_dir, database_url=None, storage_url=None)).logs
        log, labels = fill(api, logs, rows, days)
        listening = (each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN)
        process = Path(
            "/proc", str(next(each.pid for each in listening if each.laddr.port == api.base_url.port))
        )
        (process / "clear_refs").write_text("5")  # the peak starts again

        def send(numbers):
            body = {"outcomes": [{"id": at, "label": labels[at % _AT_ONCE]} for at in numbers]}
            assert expect(api.post("/aliases/live/outcomes", json=body))["matched"] == len(numbers)

        def monitor():
            assert sum(each["rows"] for each in api.read("/aliases/live/monitor", limit=100)["items"]) == rows

        many = timed(lambda: send(np.random.default_rng(2).choice(rows, _AT_ONCE, replace=False).tolist()))[0]
        one, partly = median_seconds(lambda: send([7]))[0], timed(monitor)[0]
        for start in range(0, rows, 10 * _AT_ONCE):
            logs.label(
                log, {str(at): labels[at % _AT_ONCE] for at in range(start, min(start + 10 * _AT_ONCE, rows))}
            )
        wholly, page = timed(monitor)[0], timed(lambda: api.read("/aliases/live/monitor"))[0]
        erasure = timed(lambda: api.delete("/aliases/live/log", params={"id": 7}).raise_for_status())[0]
        peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024 / 1e6
    return f"{rows:,}", many, one, partly, wholly, page, erasure, round(peak)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10], help="of rows, in tenths")
    parser.add_argument("--days", type=float, default=89, help="over which they are spread, under 90")
    options = parser.parse_args()
    header = ["rows", "100,000 outcomes, s", "one outcome, s", "`monitor` of all days, s", "all labelled, s"]
    header += ["its default page, s", "erasing an id, s", "peak memory, MB"]
    print_table(header, (measure(round(each * 10) * _AT_ONCE, options.days) for each in options.millions))


if __name__ == "__main__":
    main()
