"""The seam between a solver and its rows, which may be in this process or in shards on other machines.

A loss, a gradient, a product with the Hessian and every term of a duality gap are sums over rows. So each is
written once, as a function of some rows, and `RowSums` decides where it runs.

Arrays with one line for each row, such as scores, stay with their rows. From shards a solver gets only a
reference to them, on which it may do arithmetic, and which it may pass to the methods below. Such a
function may run later, or again, so an array that was passed to it must never change.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class RowSums:
    """As it stands, all rows are here, in one shard. `service/cluster/` has the other kind."""

    is_sharded = False

    def by_shard(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """What the function gives for each shard, in order. A matrix or a problem stands for its own rows."""
        return [function(*arguments)]

    def summed(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The sum of `by_shard`. Tuples are summed place by place."""
        return function(*arguments)

    def by_row(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """For a result that stays with its rows."""
        return function(*arguments)

    def placed(self, per_row: np.ndarray) -> np.ndarray:
        """With each line where its row is."""
        return per_row

    def gathered(self, per_row: np.ndarray) -> np.ndarray:
        """The reverse: all lines, here."""
        return per_row


def _marker(method: str) -> Callable[[Function], Function]:
    """A decorator. A function of a problem then runs through this method of the problem's rows."""

    def mark(function: Function) -> Function:
        @wraps(function)
        def marked(problem: Any, *arguments: Any) -> Any:
            features = problem.features  # only `marked` can be sent to a shard, since it has taken the name
            return getattr(features, method)(marked if features.is_sharded else function, problem, *arguments)

        return cast(Function, marked)

    return mark


row_sum = _marker("summed")  # for a sum over the rows
by_row = _marker("by_row")  # for a result that stays with the rows
