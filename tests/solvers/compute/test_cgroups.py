"""Limits are read from copies of the files that Linux shows, as its documentation lays them out."""

import sys

import pytest

from riskmin.solvers.compute import cgroups
from tests.support.processes import run

GIB = 2**30
VERSION_1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:cpuset:/\n0::/"
LAYOUTS = {
    "a container, version 2": ("0::/", {"cpu.max": "150000 100000", "memory.max": GIB}, 2, GIB),
    "no limits, version 2": ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, None, None),
    "a unit inside a stricter slice": (
        "0::/a.slice/b.service",
        {
            "a.slice/cpu.max": "20000 100000",
            "a.slice/memory.max": GIB,
            "a.slice/b.service/cpu.max": "400000 100000",
            "a.slice/b.service/memory.max": "max",
            "other.slice/memory.max": 1,
        },
        1,
        GIB,
    ),
    "a container, version 1": (
        VERSION_1,
        {"cpu/cpu.cfs_quota_us": 150000, "cpu/cpu.cfs_period_us": 50000, "memory/memory.limit_in_bytes": GIB},
        3,
        GIB,
    ),
    "a host's view, version 1": (
        VERSION_1,
        {
            "cpu/docker/abc/cpu.cfs_quota_us": -1,
            "cpu/docker/abc/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 9223372036854771712,
            "memory/docker/abc/memory.limit_in_bytes": GIB,
        },
        None,
        GIB,
    ),
}


def lay_out(root, membership, limits):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": limits[name] for name in limits}
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


@pytest.mark.parametrize(("membership", "limits", "cores", "memory"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_strictest_limit_is_found(tmp_path, membership, limits, cores, memory):
    lay_out(tmp_path, membership, limits)
    quota = cgroups.cpu_quota(tmp_path)
    assert (quota and quota.cores, cgroups.memory_limit(tmp_path)) == (cores, memory)


def test_a_system_without_control_groups_has_no_limits(tmp_path):
    assert cgroups.cpu_quota(tmp_path) is cgroups.memory_limit(tmp_path) is None


def test_threads_and_a_jobs_memory_follow_the_limits(tmp_path):
    lay_out(tmp_path, "0::/", {"cpu.max": "50000 100000", "memory.max": GIB})
    script = """
import functools, pathlib, sys
from riskmin.solvers.compute import cgroups
for name in ("cpu_quota", "memory_limit"):
    setattr(cgroups, name, functools.partial(getattr(cgroups, name), pathlib.Path(sys.argv[1])))
from riskmin.service.data.options import Limits
from riskmin.solvers.compute import threads
print(threads.count(), Limits().job_bytes)
"""
    assert run([sys.executable, "-c", script, tmp_path]).split() == ["1", str(GIB)]
