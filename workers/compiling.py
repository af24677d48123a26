"""Compiling ahead on a new machine, in a process that gives way to any job."""

import subprocess
import sys
import threading

from riskmin.solvers import warm_up


class Precompiler:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._guard = threading.Lock()

    def go_on(self) -> None:
        """A process that has ended, even by failing, is not started again."""
        with self._guard:
            if self._process is None and not warm_up.TABLES_DONE.exists():
                quiet = subprocess.DEVNULL
                command = [sys.executable, "-P", "-m", warm_up.__name__]
                self._process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)

    def give_way(self) -> None:
        """It holds the compiler's lock, which the job may need. What it has compiled stays in the cache."""
        with self._guard:
            if self._process and self._process.poll() is None:
                self._process.kill()
                self._process.wait()
                self._process = None
