"""The subcommands. What is slow to load is imported only once it is needed, so that `--help` is quick."""

import gc
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

Flags = Callable[[ArgumentParser], object]  # it adds some to a parser
Run = Callable[[Namespace], None]


class Command(NamedTuple):
    flags: tuple[Flags, ...]
    run: Run


def command(*flags: Flags) -> Callable[[Run], Command]:
    return lambda run: Command(flags, run)


def flag(*names: str, **options: Any) -> Flags:
    return lambda parser: parser.add_argument(*names, **options)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Imports make many objects and little garbage, so collecting among them only delays the start."""
    # The solvers give BLAS one thread. Unless told now, it starts one for each core, and they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
