"""The versions that riskmin says it works with."""

import sqlite3
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from riskmin.cli import app
from tests.support import CHECKOUT


def version(requirement):
    (only,) = requirement.specifier
    return Version(only.version)


def test_the_lowest_stated_versions_are_those_that_the_tests_run_on():
    lines = (CHECKOUT / "requirements/runtime.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    stated = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = {each.name: version(each) for each in map(Requirement, stated)}
    assert floors == {name: min(version(pin) for pin in pins if pin.name == name) for name in floors}


@pytest.mark.parametrize("command", ["migrate", "worker"])
def test_an_old_sqlite_is_named(command, monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr("riskmin.service.logs.configure", lambda: None)
    monkeypatch.setattr("sys.argv", ["riskmin", command, "--data-dir", str(tmp_path)])
    monkeypatch.delenv("RISKMIN_DATABASE_URL", raising=False)
    with pytest.raises(SystemExit, match=r"needs SQLite 3\.35 or later, and this Python has 3\.34\.1"):
        app()
