"""A Dask scheduler and its workers, as separate processes on loopback."""

import signal
from contextlib import ExitStack, contextmanager

from tests.support.processes import background, free_port, wait_until
from tests.support.server import SCRIPTS, environment


def tls_settings(certificates):
    """As in docs/large-data.md."""
    settings = {"REQUIRE_ENCRYPTION": "true", "TLS__CA_FILE": certificates / "ca.crt"}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": certificates / "server.crt"}
        settings |= {f"TLS__{role}__KEY": certificates / "server.key"}
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


class DaskCluster:
    def __init__(self, folder, settings, stack):
        self.folder, self._settings, self._stack, self._started = folder, settings, stack, 0
        self._protocol = "tls" if any("TLS" in name for name in settings) else "tcp"
        port = free_port()
        self.address, self.workers = f"{self._protocol}://127.0.0.1:{port}", []
        preload = ["--preload", "riskmin.service.cluster.tls"] if self._protocol == "tls" else []
        self.scheduler = self._start("scheduler", ["scheduler", "--port", str(port), *preload])

    def _start(self, name, arguments, prefix=()):
        """Dask serves a few pages over HTTP even without its dashboard."""
        private = ["--host", "127.0.0.1", "--protocol", self._protocol]
        private += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [*prefix, SCRIPTS / "python", "-m", "dask", *arguments, *private]
        options = {"env": environment(self._settings), "cwd": self.folder, "stop": signal.SIGKILL}
        return self._stack.enter_context(background(command, self.folder / f"{name}.log", **options))

    def add_workers(self, count, prefix=(), memory_limit="0"):
        """Each has one thread."""
        names = [f"worker-{self._started + number}" for number in range(count)]
        self._started += count
        arguments = ["worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", memory_limit]
        arguments += ["--local-directory", self.folder]
        self.workers += [self._start(name, arguments, prefix) for name in names]
        logs = [self.folder / f"{name}.log" for name in names]
        wait_until(
            lambda: all("Registered to" in log.read_text() for log in logs), f"Dask; see {self.folder}"
        )

    def kill_a_worker(self):
        worker = self.workers.pop()
        worker.kill()
        worker.wait()


@contextmanager
def dask_cluster(folder, settings=None):
    """It has no workers yet."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        yield DaskCluster(folder, settings or {}, stack)
