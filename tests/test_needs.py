"""The check of tests/support/needs.py, on a run of its own with stand-ins for PyTorch and the rest."""

import os
import re
import sys
from subprocess import run

import pytest

from tests.support import CHECKOUT
from tests.support.server import environment

TESTS = """
import importlib, os, pathlib, subprocess
import pytest
from tests.support.needs import needs

USES = {
    "curl": lambda: subprocess.run(["bash", "-c", "curl"], check=True),
    "torch": lambda: importlib.import_module("riskmin_with_torch"),
    "public data": lambda: pathlib.Path(os.environ["RISKMIN_TEST_DATA"], "rows").read_text(),
}

@pytest.fixture(scope="module")
def shared():
    needs(*USES)

@pytest.mark.parametrize("name", USES)
def test_declared(name):
    needs(name)
    USES[name]()

@pytest.mark.parametrize("name", USES)
def test_declared_by_a_fixture(shared, name):
    USES[name]()

@pytest.mark.parametrize("name", USES)
def test_undeclared(name):
    USES[name]()

def test_unlisted():
    subprocess.run(["unlisted"])

def test_absent():
    needs("openssl")

def test_long():
    needs("time")

def test_short():
    pass

def test_gpu():
    needs("gpu")

def test_another_skip():
    pytest.importorskip("absent")
"""
FILES = {
    "test_uses.py": TESTS,
    "test_import.py": "import riskmin_with_torch",
    "riskmin_with_torch.py": "import torch",
    "torch.py": "class cuda:\n    is_available = bool",
    "data/rows": "",
    "bin/curl": "#!/bin/sh",
    "bin/unlisted": "#!/bin/sh",
}


def output_of(tmp_path, ci, *flags):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "bin/bash").symlink_to("/bin/bash")
    settings = {"CI": ci, "PATH": str(tmp_path / "bin"), "RISKMIN_TEST_DATA": str(tmp_path / "data")}
    settings |= {"PYTHONPATH": f"{tmp_path}{os.pathsep}{CHECKOUT}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-v", "-p", "tests.support.needs"]
    command += ["--continue-on-collection-errors", *flags]
    return run(command, cwd=tmp_path, env=environment(settings), capture_output=True, text=True).stdout


def outcomes(output):
    return dict(re.findall(r"(?m)^test_uses.py::test_(.+?) ([A-Z]{5,})", output))


@pytest.mark.parametrize(("ci", "absent"), [("", "SKIPPED"), ("true", "FAILED")])
def test_what_is_declared_passes_or_skips_and_what_is_not_fails(tmp_path, ci, absent):
    output = output_of(tmp_path, ci)

    expected = {"unlisted": "FAILED", "absent": absent, "gpu": "SKIPPED", "another_skip": "FAILED"}
    expected |= {"long": "PASSED", "short": "PASSED"}
    for name in ("curl", "torch", "public data"):
        expected |= {f"declared[{name}]": "PASSED", f"declared_by_a_fixture[{name}]": "PASSED"}
        expected[f"undeclared[{name}]"] = "FAILED"
        assert f"not declared with needs(): {name}\n" in output
    assert outcomes(output) == expected, output
    assert "ERROR test_import.py" in output


def test_a_quick_run_skips_whatever_needs_anything(tmp_path):
    found = outcomes(output_of(tmp_path, "", "--quick"))
    assert (found["long"], found["declared[curl]"], found["short"]) == ("SKIPPED", "SKIPPED", "PASSED")
