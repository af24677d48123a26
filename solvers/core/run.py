"""Parts of a fit that do not depend on each other, and so could be done by other workers."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from solvers.matrix.arrays import Arrays

FOLDS, CLASSES = "folds", "classes"


class Work(NamedTuple):
    """Each part gives one result a round, and needs its own earlier rounds: a fold goes down a path so."""

    name: str
    parts: int
    rounds: int
    begin: Callable[[int], Iterator[Arrays]]  # a part's results
    in_time: Callable[[], bool]  # whether another worker may still be waited for


# Yields each round's results, in the order of the parts. Close it if you leave early.
Share = Callable[[Work], Generator[list[Arrays], None, None]]


def alone(work: Work) -> Generator[list[Arrays], None, None]:
    parts = [work.begin(part) for part in range(work.parts)]
    for _ in range(work.rounds):
        yield [next(results) for results in parts]


def once(
    share: Share, name: str, parts: int, do: Callable[[int], Arrays], in_time: Callable[[], bool]
) -> list[Arrays]:
    """Work of a single round."""
    (results,) = share(Work(name, parts, 1, lambda part: map(do, [part]), in_time))
    return results
