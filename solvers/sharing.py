"""Parts of a fit that do not depend on each other, and so could be done by other workers."""

from collections.abc import Callable

from solvers.matrix import Arrays

FOLDS, CLASSES = "folds", "classes"

Work = Callable[[int], Arrays]
# From the parts' name, their number, how to do one, and whether there is still time to wait: all results.
Share = Callable[[str, int, Work, Callable[[], bool]], list[Arrays]]


def alone(name: str, count: int, work: Work, in_time: Callable[[], bool]) -> list[Arrays]:
    return [work(number) for number in range(count)]
