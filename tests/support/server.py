"""A real `riskmin serve` process on a free loopback port."""

import os
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from tests.support.api import Api
from tests.support.forking import Fork, can_fork
from tests.support.processes import background, free_port, spawn

SCRIPTS = Path(sysconfig.get_path("scripts"))
# A local worker has a low priority. While other tests fill the cores, OpenMP's threads would wait for each
# other at every step, and a job of seconds could take minutes.
ONE_THREAD = {"RISKMIN_THREADS": "1"}


def environment(settings=None):
    """This process's environment, less whatever could point a server at a developer's own data or code."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("RISKMIN_CACHE_DIR", "RISKMIN_ENCODER_"))
        or not name.startswith(("RISKMIN_", "AWS_", "PYTHONPATH"))
    }
    return inherited | (settings or {})


@contextmanager
def serve(folder, settings=None, workers=1, program=SCRIPTS / "riskmin", ready=Api.is_ready):
    """Yield an `Api` for a server that runs in `folder` and keeps `data/` and `server.log` there."""
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    command = [
        program,
        "serve",
        "--port",
        str(port),
        "--data-dir",
        folder / "data",
        "--workers",
        str(workers),
    ]
    is_restart = (folder / "data").exists()
    start = Fork if program == SCRIPTS / "riskmin" and can_fork(settings or {}) and not is_restart else spawn
    options = {"start": start, "cwd": folder, "env": environment(settings)}
    with (
        Api(f"http://127.0.0.1:{port}", folder / "data", settings) as api,
        background(command, folder / "server.log", lambda: ready(api), **options),
    ):
        yield api


def serve_without_worker(folder, settings=None):
    """For a test that trains nothing: it starts in half the time."""
    return serve(folder, settings, workers=0, ready=Api.is_alive)
