"""Install into a new environment, as a user would, and run the main job far from the checkout."""

import re
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.support import CHECKOUT, WDBC
from tests.support.api import problem
from tests.support.files import npz
from tests.support.main_job import run_main_job
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import environment, serve

FOLDERS = ["migrations", "service", "solvers", "workers"]
PIP = [sys.executable, "-m", "pip"]


def wheel(folder):
    run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT])
    (built,) = folder.glob("*.whl")
    return built


def git_url(_):
    needs("git")
    return f"git+{CHECKOUT.as_uri()}"


def link_runtime_dependencies(site_packages):
    """Saves a download. No test tool is linked, so an undeclared dependency still fails to import."""
    lines = (CHECKOUT / "requirements/runtime.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for installed in (distribution(pin.name) for pin in pins if not pin.marker or pin.marker.evaluate()):
        for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (site_packages / name).exists():
                (site_packages / name).symlink_to(installed.locate_file(name))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Kernels are cached by their file's path. With each copy at one path, only the first compiles them."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_beside_a_users_own_modules(source, home, tmp_path):
    needs("time")
    prefix, project = home / "venv", tmp_path / "project"
    python = prefix / "bin/python"
    venv.create(prefix, clear=True, symlinks=True)
    (site_packages,) = prefix.glob("lib/python*/site-packages")
    # Linked only afterwards, so that pip cannot change the linked packages.
    run([*PIP, "--python", python, "install", "--no-deps", source(tmp_path)], cwd=tmp_path, env=environment())
    link_runtime_dependencies(site_packages)
    run([*PIP, "--python", python, "check"], cwd=tmp_path, env=environment())

    assert not any((site_packages / name).exists() for name in FOLDERS)
    for package in ["riskmin", *(f"riskmin.{name}" for name in FOLDERS)]:
        script = f"import {package}; print({package}.__file__)"
        assert Path(run([python, "-c", script], cwd=tmp_path, env=environment())).is_relative_to(
            site_packages
        )

    project.mkdir()
    for package in ["riskmin", *FOLDERS]:
        (project / f"{package}.py").write_text(f"raise SystemExit('imported the user\\'s {package}.py')")
    settings = {"RISKMIN_CACHE_DIR": str(home / "cache")}
    with serve(project, settings, program=prefix / "bin/riskmin") as api:
        model = run_main_job(api)
        (project / "model.riskmin").write_bytes(api.get(f"/models/{model['id']}/export").content)
        linked = re.findall('"(static/.*?)"', api.get("/").text)
        assert linked and all(api.get(path).is_success for path in ("/docs", *linked))
        images = api.upload(npz(X=np.zeros((4, 8, 8)), y=np.arange(4) % 2))
        refusal = api.post("/train", json={"dataset_id": images["id"], "model": "cnn"})
        assert "pip install '.[deep]'" in problem(refusal)

    (project / "riskmin.py").unlink()
    script = (
        f"from riskmin import offline; print(offline.load('model.riskmin').evaluate('{WDBC}')['error_rate'])"
    )
    error_rate = run([python, "-c", script], cwd=project, env=environment(settings))
    assert float(error_rate) == model["metrics"]["error_rate"]
