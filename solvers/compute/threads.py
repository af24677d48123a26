"""The one source of parallelism: blocks of work in a thread pool.

The blocks depend on the data alone and results come back in order, so a fit is the same to the last bit
on any number of threads. BLAS gets one thread a block; its own pool would spin against ours.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads scipy's BLAS, so that it is capped too)
from threadpoolctl import threadpool_limits

from riskmin.solvers.compute import cgroups

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_BLOCKS = 16
_LEAST_WORK = 200_000  # multiply-adds: about what it costs to wake a thread

_VISIBLE_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_quota = cgroups.cpu_quota()
QUOTA = _quota if _quota and _quota.cores < _VISIBLE_CORES else None
CORES = QUOTA.cores if QUOTA else _VISIBLE_CORES
_count = CORES
_checks: list[Callable[[], None]] = []
_pool = ThreadPoolExecutor(MOST_BLOCKS, thread_name_prefix="solver")
threadpool_limits(1, user_api="blas")


def use(threads: int) -> None:
    global _count
    _count = threads


def count() -> int:
    return _count


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """`check` runs before every block in this process, and may raise to abandon the work."""
    _checks.append(check)
    try:
        yield
    finally:
        _checks.remove(check)


def check() -> None:
    """For long work that is not in blocks: call this between its steps."""
    for each_check in _checks:
        each_check()


def split(length: int, work: float, most: int = MOST_BLOCKS) -> list[slice]:
    """Cut range(length) into a power of two of blocks, each worth a thread's while."""
    worthwhile = max(1, min(most, length, int(work // _LEAST_WORK)))
    blocks = 1 << (worthwhile.bit_length() - 1)
    return [slice(*ends) for ends in pairwise(length * block // blocks for block in range(blocks + 1))]


def chunks(stop: int, size: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items], in parallel. The caller works too, so calls may nest."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    failures: dict[int, BaseException] = {}

    def work() -> None:
        for index in waiting:
            try:
                check()
                results[index] = function(items[index])
            except BaseException as error:
                failures[index] = error
            if failures:
                return

    helpers = [_pool.submit(work) for _ in range(min(_count, len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if failures:
        raise failures[min(failures)]  # the same one on any number of threads
    return results
