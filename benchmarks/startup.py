"""From the command to a finished WDBC job, on an empty kernel cache and then on a full one."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import print_table, run_job
from tests.support import WDBC
from tests.support.server import serve


def start(folder):
    began = time.perf_counter()
    with serve(folder, {"RISKMIN_CACHE_DIR": str(folder.parent / "cache")}) as api:
        run_job(api, {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"})
        seconds = time.perf_counter() - began
    return folder.name, seconds, "yes" if "Compiling" in (folder / "server.log").read_text() else "no"


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["start", "s", "compiles"], (start(Path(folder, name)) for name in ("first", "second")))


if __name__ == "__main__":
    main()
