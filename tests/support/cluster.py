"""An API and workers as separate processes, any of which can be killed and started again."""

import signal
from contextlib import contextmanager

from tests.support.api import Api
from tests.support.forking import Fork, can_fork
from tests.support.processes import free_port, spawn, wait_until
from tests.support.server import SCRIPTS, environment


class Cluster:
    def __init__(self, folder, settings, apart):
        """With `apart`, each process has a data folder of its own, as on another machine."""
        self.folder, self.settings, self.apart, self.processes = folder, settings, apart, {}
        self.ports = {"api": free_port()}
        self.api = self.client("api")

    def client(self, name):
        return Api(f"http://127.0.0.1:{self.ports.setdefault(name, free_port())}")

    def data(self, name="api"):
        return self.folder / (name if self.apart else "data")

    def start(self, name, afresh=False, **settings):
        """A name that begins with `api` is an API, and any other a worker."""
        arguments = ["worker"]
        if name.startswith("api"):
            arguments = ["serve", "--workers", "0", "--port", str(self.ports.setdefault(name, free_port()))]
        command = [SCRIPTS / "riskmin", *arguments, "--data-dir", self.data(name)]
        settings = self.settings | settings
        start = Fork if can_fork(settings) and not afresh else spawn
        self.processes[name] = start(command, self.folder / f"{name}.log", env=environment(settings))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name, how=signal.SIGKILL):
        self.processes[name].send_signal(how)
        if how in (signal.SIGKILL, signal.SIGTERM):
            self.processes[name].wait(60)

    def metric(self, name):
        lines = self.api.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def wait_for_workers(self, count=1):
        wait_until(
            lambda: self.api.is_ready() and self.metric("riskmin_workers") >= count,
            f"workers; see {self.folder}",
        )


@contextmanager
def cluster(folder, settings, workers=("worker",), apart=False):
    made = Cluster(folder, settings, apart)
    try:
        made.start("api")
        wait_until(made.api.is_alive, f"the API; see {folder}")
        for number, name in enumerate(workers):
            made.start(name, afresh=number == 0)
        if workers:
            made.wait_for_workers(len(workers))
        yield made
    finally:
        for process in made.processes.values():
            process.send_signal(signal.SIGKILL)
            process.wait()
