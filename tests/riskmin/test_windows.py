"""The command line without what Windows lacks."""

import subprocess
import sys

import pytest

from tests.support import WDBC
from tests.support.needs import needs
from tests.support.server import environment

_WITHOUT = """
import os, signal, sys
sys.modules |= dict.fromkeys(["resource", "fcntl", "termios", "pwd", "grp", "uvloop"])
for name in "sched_getaffinity", "sysconf", "killpg", "nice", "getuid":
    vars(os).pop(name, None)
del signal.SIGKILL, signal.SIGHUP, signal.SIGPIPE
"""


def run(program, *words):
    command = [sys.executable, "-P", "-c", _WITHOUT + program, *map(str, words)]
    settings = environment({"PYTHONIOENCODING": "cp1252"})
    return subprocess.run(command, capture_output=True, encoding="cp1252", env=settings, timeout=300)


def riskmin(*words):
    return run("from riskmin.cli import app; app()", *words)


def test_the_clients_commands_work(embedded_api):
    needs("time")
    url = "--url", embedded_api.base_url
    trained = riskmin("train", WDBC, "--target", "diagnosis", "--C", 1, "--name", "ε模型", *url)
    assert trained.returncode == 0, trained.stderr
    assert "\\u03b5" in riskmin("list", "models", *url).stdout
    id = embedded_api.read("/models", name="ε模型")["items"][0]["id"]
    assert len(riskmin("predict", id, WDBC, *url).stdout.splitlines()) == 570


def test_every_command_loads():
    needs("time")
    done = run("from riskmin import cli\nfor name in cli.COMMANDS: cli.load(name)")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("command", ["serve", "worker", "migrate"])
def test_the_server_asks_for_wsl(command, tmp_path):
    done = riskmin(command, "--data-dir", tmp_path)
    assert done.returncode == 1 and "WSL" in done.stderr and "Traceback" not in done.stderr


def test_so_does_a_private_server():
    last = run("from riskmin.client import Client\nwith Client.local(): pass").stderr.splitlines()[-1]
    assert "RiskminError" in last and "WSL" in last
