"""A kernel that the cache's name does not cover could go stale, and give wrong answers after an upgrade."""

import importlib
import pkgutil
from pathlib import Path

from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

import service
import solvers
from solvers.compute import jit
from tests.support.needs import needs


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
