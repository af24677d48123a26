"""Starting `riskmin` as a fork of a process that has done its imports, which are most of what a start costs.

Forks share one seed for their hashes, so a test that compares two processes' answers starts one afresh.
"""

import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from unittest.mock import patch

_CONTEXT = multiprocessing.get_context("forkserver")
_MODULES = ["workers.worker", "service.api.server", "service.store.migrate", "service.store.postgresql"]
_READ_BY_IMPORTS = ("PYTHONPATH", "RISKMIN_CACHE_DIR")


def can_fork(settings):
    """Never in a benchmark, which may measure the start or the memory."""
    return "PYTEST_CURRENT_TEST" in os.environ and not any(name in settings for name in _READ_BY_IMPORTS)


class Fork:
    """As much of `subprocess.Popen` as the tests use. The output is appended to `log`."""

    def __init__(self, command, log, env, cwd="."):
        _start_the_parent()
        log.touch()
        self._process = _CONTEXT.Process(target=_run, args=(list(map(str, command)), log, env, cwd))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, how):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("riskmin", timeout)


@cache
def _start_the_parent():
    _CONTEXT.set_forkserver_preload([f"riskmin.{name}" for name in _MODULES])
    with patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):  # as the command does before its imports
        forkserver.ensure_running()


def _run(command, log, env, cwd):
    from riskmin.cli import app

    os.setpgrp()
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, sys.dont_write_bytecode = command, "PYTHONDONTWRITEBYTECODE" in env
    app()
