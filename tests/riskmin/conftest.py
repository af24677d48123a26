import signal
import subprocess
from contextlib import ExitStack

import pytest

from riskmin.client import Client
from tests.support.server import SCRIPTS, environment


def heed_ctrl_c():
    """A shell's background jobs ignore SIGINT, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def start(embedded_api):
    """Starts a `riskmin` command, which is killed if it is still running when the test ends."""
    settings = environment({"RISKMIN_URL": str(embedded_api.base_url), "no_proxy": "127.0.0.1"})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"text": True}
    with ExitStack() as stack:

        def start(*words, **variables):
            command = [SCRIPTS / "riskmin", *words]
            process = subprocess.Popen(command, env=settings | variables, preexec_fn=heed_ctrl_c, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def client(embedded_api, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(str(embedded_api.base_url)) as client:
        yield client
