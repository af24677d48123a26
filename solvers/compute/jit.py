"""Compiling with numba: once, safely beside other processes, and off the job's clock."""

import atexit
import functools
import hashlib
import inspect
import logging
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numba
from filelock import FileLock
from numba.core import codegen, event
from numba.core.types.containers import BaseNamedTuple
from numba.extending import overload_method
from platformdirs import user_cache_path

from riskmin.solvers.compute import clock

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaNs keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_methods: set[str] = set()
_PACKAGES = ("solvers", "service")
_IMPORTS_COMPILER = re.compile(rb"^ *(?:from|import) .*\b(?:jit|numba)\b", re.MULTILINE)


def kernel_sources() -> list[Path]:
    """Every file that may hold a kernel: those that import this module or numba."""
    packages = [Path(__file__).parents[2] / name for name in _PACKAGES]
    paths = sorted(path for package in packages for path in package.rglob("*.py"))
    return [path for path in paths if _IMPORTS_COMPILER.search(path.read_bytes())]


def _cache_folder() -> Path:
    """Named by all kernel sources: numba itself misses an edit to a file that a kernel imports."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in kernel_sources()))
    root = Path(os.environ.get("RISKMIN_CACHE_DIR") or user_cache_path("riskmin"))
    return root / f"kernels-{digest.hexdigest()[:16]}"


def _writable(folder: Path) -> Path:
    """numba reads a cache only where it can write. So a read-only one is linked into a temporary folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    except OSError as error:
        log.warning("New kernels will not be kept in %s: %s. Set RISKMIN_CACHE_DIR.", folder, error.strerror)
    root = tempfile.mkdtemp(prefix="riskmin-")
    os.environ["RISKMIN_CACHE_DIR"] = root  # so that child processes share it
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    (own := Path(root, folder.name)).mkdir()
    for file in folder.glob("*/*.nb[ic]"):
        (own / file.parent.name).mkdir(exist_ok=True)
        (own / file.relative_to(folder)).symlink_to(file.absolute())
    return own


CACHE_FOLDER = _writable(_cache_folder())
numba.config.CACHE_DIR = str(CACHE_FOLDER)
if platform.machine() == "x86_64":
    # On many processors a gather instruction is slower than the loads that it stands for.
    _features = numba.config.CPU_FEATURES or codegen.get_host_cpu_features()
    numba.config.CPU_FEATURES = f"{_features},+prefer-no-gather,+prefer-no-scatter"


def compiled(function: Function) -> Function:
    """Compile a module-level function. It runs without the GIL, and is cached on disk."""
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def row_loop(function: Function) -> Function:
    """A kernel that makes no arrays. It need not count references, which costs as much as a short row."""
    return numba.njit(cache=True, nogil=True, _nrt=False, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A `row_loop` that only kernels call. Python cannot, which halves the time to compile it."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A part of a kernel's inner loop, too large for the compiler to inline unasked."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def in_order(function: Function) -> Function:
    """A part of an inner loop whose sums must be done as they are written."""
    return numba.njit(cache=True, forceinline=True, **_OPTIONS | {"fastmath": {"contract"}})(function)


def method(function: Function) -> Function:
    """Let kernels call this method of a NamedTuple. Python still can. One name has one signature."""
    name = function.__name__
    if name not in _methods:
        _methods.add(name)

        def implementation(self: Any, *_: Any) -> Any:
            return getattr(self.instance_class, name, None)

        implementation.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
        overload_method(BaseNamedTuple, name, jit_options=options, strict=False)(implementation)
    return function


class _CompilerLock(event.Listener):
    """Extends numba's lock to other processes: two that write one cache can corrupt its index."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):  # a fork may not use its parent's FileLock
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.file = FileLock(Path(numba.config.CACHE_DIR) / "lock")

    def on_start(self, _: event.Event) -> None:
        clock.pause()
        self.file.acquire()

    def on_end(self, _: event.Event) -> None:
        self.file.release()
        clock.resume()


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self.announce = announce

    def on_start(self, started: event.Event) -> None:
        if (started.data["dispatcher"].py_func.__module__ or "").startswith("riskmin.solvers."):
            self.announce()

    def on_end(self, _: event.Event) -> None:
        pass


@functools.cache
def _log_compiling() -> None:
    log.warning("Compiling solver kernels. This is done once; they are kept in %s", numba.config.CACHE_DIR)


event.register("numba:compiler_lock", _CompilerLock())
event.register("numba:compile", _Announcer(_log_compiling))


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` whenever a kernel is about to be compiled."""
    with event.install_listener("numba:compile", _Announcer(announce)):
        yield
