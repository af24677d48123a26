"""A kernel that the cache's name does not cover could go stale, and give wrong answers after an upgrade."""

import importlib
import pkgutil
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from riskmin import service, solvers
from riskmin.solvers.compute import jit
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import environment

# Permissions do not bind root, so the way that numba and riskmin try a folder is made to fail.
KERNEL = """
import sys, tempfile

def refuse(dir, make=tempfile.TemporaryFile):
    if str(dir).startswith(sys.argv[1]):
        raise OSError(30, "Read-only file system")
    return make(dir=dir)

tempfile.TemporaryFile = refuse
from riskmin.solvers.compute import jit

@jit.compiled
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


def files_with_kernels():
    for package in (solvers, service):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(found.name)
            for value in vars(module).values():
                if isinstance(value, Dispatcher | _Intrinsic) and value.__module__ == module.__name__:
                    yield Path(module.__file__)
            if "@method" in Path(module.__file__).read_text():
                yield Path(module.__file__)


def test_the_caches_name_covers_every_file_that_holds_a_kernel():
    needs("torch")  # it imports every module
    holders = set(files_with_kernels())
    assert {"cache.py", "words.py", "margins.py"} <= {path.name for path in holders}
    assert holders <= set(jit.kernel_sources())


def test_a_read_only_cache_is_read_and_one_that_cannot_be_made_is_done_without(tmp_path):
    needs("time")

    def answer_and_hits(cache, read_only="nothing"):
        settings = {"RISKMIN_CACHE_DIR": str(cache), "TMPDIR": str(scratch)}
        return run([sys.executable, script, str(read_only)], env=environment(settings)).split()[-2:]

    script, cache, scratch = tmp_path / "kernel.py", tmp_path / "cache", tmp_path / "scratch"
    script.write_text(KERNEL)
    scratch.mkdir()
    assert answer_and_hits(cache) == ["42", "0"]
    assert answer_and_hits(cache, read_only=cache) == ["42", "1"]
    assert answer_and_hits(script / "under a file") == ["42", "0"]
    assert not list(scratch.iterdir())
