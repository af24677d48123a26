"""`riskmin predict` with a bundle and no server: how soon it answers, and its memory on ten million rows."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.harness import describe_machine, median_seconds, print_table, server, timed
from tests.support.server import SCRIPTS
from tests.support.tables import FAMILIES, customers, trained


def peak_megabytes(bundle, data):
    process = subprocess.Popen([SCRIPTS / "riskmin", "predict", bundle, data], stdout=subprocess.DEVNULL)
    # A child's own count starts from this process's size, so its status is read instead.
    peak = 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
        peak = int(status[0]) if status else peak
        time.sleep(0.01)
    assert process.returncode == 0
    return round(peak * 1024 / 1e6)


def lines(folder):
    customers(100).to_csv(folder / "small.csv", index=False)
    large = pa.Table.from_pandas(customers(10_000_000))
    csv.write_csv(large, folder / "large.csv")
    parquet.write_table(large, folder / "large.parquet")
    for family in ("linear", "boosting"):
        bundle = folder / f"{family}.riskmin"
        with server() as api:
            bundle.write_bytes(
                api.get(f"/models/{trained(api, customers(), **FAMILIES[family])['id']}/export").content
            )
        yield (
            family,
            "100 rows of CSV",
            *median_seconds(partial(peak_megabytes, bundle, folder / "small.csv")),
        )
        for name, ending in [("CSV", "csv"), ("Parquet", "parquet")]:
            yield (
                family,
                f"10 million rows of {name}",
                *timed(partial(peak_megabytes, bundle, folder / f"large.{ending}")),
            )


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as name:
        print_table(["model", "file", "s", "peak memory, MB"], lines(Path(name)))
