"""What a test needs beyond `make dev`: call `needs("curl")` at the top of the test, a fixture or the module.

A fixture's or a module's call counts for all of its tests. Where the thing is absent, they skip.
A test that takes seconds needs "time", which only `make quick` lacks.

This is also a pytest plugin. It notes each use of such a thing, and fails a test that did not declare it.
So one run on a machine that has everything shows that the tests pass on a machine that has nothing.
"""

import builtins
import os
import shlex
import shutil
import sys
import tempfile
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support import CHECKOUT

# Every Debian has these. A test's path holds only them, python3 and the programs below.
BASIC_PROGRAMS = (
    "awk",
    "base64",
    "bash",
    "cat",
    "cut",
    "grep",
    "head",
    "mktemp",
    "sed",
    "sh",
    "tail",
    "tee",
    "uname",
)
PROGRAMS = {
    "chromium": ["chromium-headless-shell"],
    "curl": ["curl"],
    "docker-compose": ["docker-compose"],
    "firefox": ["firefox-esr", "geckodriver"],
    "git": ["git"],
    "onnxruntime-web": ["node"],
    "openssl": ["openssl"],
    "pgbouncer": ["pgbouncer"],
    "postgresql": ["createdb", "initdb", "pg_dump", "pg_isready", "pg_restore", "postgres", "psql"],
    "redis": ["redis-cli", "redis-server"],
    "seaweedfs": ["weed"],
}
FOLDERS = {
    "axe-core": CHECKOUT / "tests/e2e/dashboard/node_modules/axe-core",
    "git": CHECKOUT / ".git",
    "onnxruntime-web": CHECKOUT / "tests/service/models/onnx_export/web/node_modules/onnxruntime-web",
    "public data": Path(os.environ.get("RISKMIN_TEST_DATA") or "/$RISKMIN_TEST_DATA").resolve(),
}
_OURS = ("riskmin", "tests")
_SKIPPED = "It needs "

_is_quick = False
_declared = []  # by the running test or the module being collected, in order
_of_modules, _of_fixtures = {}, {}
_used, _torch_importers = set(), set()
_links = Path(tempfile.gettempdir(), f"riskmin-path-{os.urandom(8).hex()}")
_programs_run = _links / "run.log"
# A test sees no encoder unless it needs them, and then always the same two. Its processes inherit that.
NO_ENCODERS = {"RISKMIN_ENCODER_DIR": str(_links / "no-encoders"), "RISKMIN_ENCODER_DOWNLOADS": "false"}
_ENCODERS = NO_ENCODERS | {"RISKMIN_ENCODER_DIR": str(_links / "encoders")}
_OWN_ENCODERS = {name: os.environ.get(name, "") for name in NO_ENCODERS}


def needs(*names):
    __tracebackhide__ = True  # so that a skip is reported at the caller's line
    _declared.extend(names)
    for name in names:
        if lack := _lack(name):
            reason = f"{_SKIPPED}{name}: {lack}"
            # CI provides all but a GPU, so a skip there is a check that was silently lost.
            if os.environ.get("CI") == "true" and name != "gpu" and not _is_quick:
                pytest.fail(f"Nothing may skip when CI=true. {reason}")
            pytest.skip(reason, allow_module_level=True)
    if "encoders" in names:
        os.environ.update(_ENCODERS)


def _lack(name):
    if _is_quick:
        return "this is a quick run"
    if name == "time":
        return None
    if name == "encoders":
        return _lack_of_encoders()
    if name == "torch":
        return None if find_spec("torch") else "pip install '.[deep]'"
    if name == "gpu":
        return None if find_spec("torch") and import_module("torch").cuda.is_available() else "none found"
    if name not in PROGRAMS | FOLDERS:
        raise ValueError(f"{name} is not a known need")
    for program in PROGRAMS.get(name, []):
        if not shutil.which(program):
            return f"{program} is not installed"
    if name in FOLDERS and not FOLDERS[name].exists():
        return f"there is no {FOLDERS[name]}"
    return None


@cache
def _lack_of_encoders():
    """They are fetched to where the developer keeps them."""
    from riskmin.service.encoders import catalogue, files

    (_links / "encoders").mkdir()
    with patch.dict(os.environ, _OWN_ENCODERS):
        try:
            for name in ("minilm", "dinov2"):
                (_links / "encoders" / name).symlink_to(files.install(catalogue.ENCODERS[name]))
        except files.Unavailable as error:
            return error.message
    return None


def note_use(name):
    _used.add(name)


def _watch_programs():
    """Through the path, which also reaches a program that a shell or pip starts."""
    _links.mkdir()
    _programs_run.touch()
    _links.chmod(0o755)  # root runs PostgreSQL as another user
    _programs_run.chmod(0o666 if os.geteuid() == 0 else 0o600)
    (_links / "python3").symlink_to(sys.executable)
    for program in BASIC_PROGRAMS:
        if found := shutil.which(program):
            (_links / program).symlink_to(found)
    for name, programs in PROGRAMS.items():
        for program in programs:
            if found := shutil.which(program):
                log, path, real = map(shlex.quote, [str(_programs_run), os.environ["PATH"], found])
                (_links / program).write_text(
                    f'#!/bin/sh\necho {name} >>{log}\nPATH={path} exec {real} "$@"\n'
                )
                (_links / program).chmod(0o755)
    os.environ["PATH"] = str(_links)


def _watch_folders():
    prefixes = {name: f"{folder}{os.sep}" for name, folder in FOLDERS.items()}

    def hear(event, arguments):
        if event == "open" and isinstance(arguments[0], str | Path):
            path = os.path.normpath(arguments[0])
            _used.update(name for name, prefix in prefixes.items() if path.startswith(prefix))

    sys.addaudithook(hear)


def _watch_torch():
    """Python's own hooks hear only the first import. A library that tries PyTorch does not need it."""
    plain_import = builtins.__import__

    def noting_import(name, globals=None, locals=None, fromlist=(), level=0):
        if name.partition(".")[0] == "torch" and (globals or {}).get("__name__", "").startswith(_OURS):
            note_use("torch")
            _torch_importers.add(globals["__name__"])
        return plain_import(name, globals, locals, fromlist, level)

    builtins.__import__ = noting_import


def _forget_torch_importers():
    """So that the next test to reach one of them imports PyTorch again, and is heard."""
    for name in [name for name in _torch_importers if not name.startswith("tests")]:
        package, _, module = name.rpartition(".")
        sys.modules.pop(name, None)
        if hasattr(sys.modules.get(package), module):
            delattr(sys.modules[package], module)
    _torch_importers.clear()


def _judge(report, declared):
    undeclared = {*_used, *_programs_run.read_text().splitlines()} - set(declared)
    _used.clear()
    _programs_run.write_text("")
    if undeclared and not report.failed:
        report.outcome = "failed"
        report.longrepr = f"Used, but not declared with needs(): {', '.join(sorted(undeclared))}"
    elif report.skipped and _SKIPPED not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Only needs() may skip: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip every test that needs anything, even time")


def pytest_configure(config):
    global _is_quick
    _is_quick = config.getoption("quick")
    if not config.getoption("numprocesses", None):  # or this process only starts those that run the tests
        config.add_cleanup(lambda: shutil.rmtree(_links))
        _watch_programs()
        _watch_folders()
        _watch_torch()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    _declared.clear()
    os.environ.update(NO_ENCODERS)
    report = yield
    if isinstance(collector, pytest.Module):
        _of_modules[collector.path] = list(_declared)
    _forget_torch_importers()
    return _judge(report, _declared)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    _declared.clear()
    os.environ.update(_ENCODERS if "encoders" in _inherited(item) else NO_ENCODERS)
    try:
        return (yield)
    finally:
        _forget_torch_importers()


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """A shared fixture runs once, so what it declares is kept for its later tests."""
    before = len(_declared)
    try:
        return (yield)
    finally:
        _of_fixtures[fixturedef.argname] = _declared[before:]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _judge((yield), [*_declared, *_inherited(item)])


def _inherited(item):
    of_fixtures = [need for name in item.fixturenames for need in _of_fixtures.get(name, [])]
    return [*_of_modules[item.path], *of_fixtures]
