"""A worker's GPU, and its one OpenMP on macOS."""

import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

from riskmin.service.settings import Settings
from riskmin.workers.supervisor import supervise
from tests.support.needs import needs
from tests.support.processes import wait_until

ON_A_MAC = """
import os, sys
from riskmin.workers import libraries
sys.platform = "darwin"
print("started", flush=True)
libraries.share_openmp()
print(os.environ.get("DYLD_LIBRARY_PATH"), *sys.argv[1:])
"""
WITH_A_GPU = """
import os, sys, tempfile
from riskmin.service.settings import Settings
from riskmin.workers import libraries
libraries.choose_gpu(Settings())
tempfile.mkstemp(prefix=os.environ["CUDA_VISIBLE_DEVICES"], dir=sys.argv[1])
sys.stdin.read()
"""


@pytest.mark.parametrize("has_its_own", [True, False])
def test_a_mac_starts_once_more_with_pytorchs_openmp(tmp_path, has_its_own):
    needs("time")
    (folder := tmp_path / "torch/lib").mkdir(parents=True)
    (tmp_path / "torch/__init__.py").touch()
    (folder / ("libomp.dylib" if has_its_own else "libc10.dylib")).touch()
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "DYLD_LIBRARY_PATH": "mine"}
    command = [sys.executable, "-c", ON_A_MAC, "--supervised"]
    said = subprocess.check_output(command, env=environment, text=True, timeout=120).split()
    assert said == [
        *(["started"] * 2 + [f"mine:{folder}"] if has_its_own else ["started", "mine"]),
        command[3],
    ]


def test_local_workers_take_the_cards_in_turn(tmp_path, monkeypatch):
    monkeypatch.setenv("RISKMIN_GPUS", "2, 5")
    with supervise([sys.executable, "-c", WITH_A_GPU, str(tmp_path)], 3, Settings()):
        wait_until(lambda: len([*tmp_path.iterdir()]) == 3, "the workers", 120)
    assert sorted(file.name[0] for file in tmp_path.iterdir()) == ["2", "2", "5"]


def test_a_card_that_cuda_would_pass_over_is_refused():
    with pytest.raises(ValidationError, match="nvidia-smi"):
        Settings(gpus="cuda:1")
