"""The main job on a new install for another Python: python -m tests.support.other_python PATH

Needs uv.
"""

import sys
import tempfile
from pathlib import Path

from tests.support import CHECKOUT
from tests.support.main_job import run_main_job
from tests.support.processes import run
from tests.support.server import serve


def main(python):
    with tempfile.TemporaryDirectory(prefix="riskmin-python-") as name:
        folder = Path(name)
        run(["uv", "venv", "--python", python, folder / "venv"])
        pinned = ["--constraint", CHECKOUT / "requirements/runtime.txt"]
        run(["uv", "pip", "install", "--python", folder / "venv", *pinned, CHECKOUT])
        settings = {"RISKMIN_CACHE_DIR": str(folder / "cache")}
        with serve(folder, settings, program=folder / "venv/bin/riskmin") as api:
            run_main_job(api)
    print("The main job works on", run([python, "--version"]).strip())


if __name__ == "__main__":
    main(*sys.argv[1:])
