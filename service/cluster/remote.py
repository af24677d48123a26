"""A solver's reference to a value that is on the shards, such as the rows' scores."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from riskmin.service.cluster.recipes import Recipe


class Remote:
    """Arithmetic, indexing, attributes and calls give more of them. Nothing runs until a sum is wanted.

    The shards keep the value while this object lives, so they free memory when one process would.
    """

    __array_ufunc__ = None  # so that numpy leaves `array + remote` to this class

    def __init__(self, recipe: Recipe, sources: list["Remote"], derive: Callable[..., "Remote"]) -> None:
        self.recipe, self._sources, self._derive = recipe, sources, derive

    def drop_sources(self) -> None:
        """Once the shards have this value, they need not keep what it was made from."""
        sources, self._sources = self._sources, []
        for source in sources:
            source.drop_sources()

    def __getattr__(self, name: str) -> "Remote":
        if name.startswith("_"):
            raise AttributeError(name)
        return self._derive(getattr, self, name)

    def __call__(self, *arguments: Any, **options: Any) -> "Remote":
        return self._derive(_call, self, options, *arguments)

    def __getitem__(self, place: Any) -> "Remote":
        return self._derive(operator.getitem, self, place)

    def __add__(self, other: Any) -> "Remote":
        return self._derive(operator.add, self, other)

    def __sub__(self, other: Any) -> "Remote":
        return self._derive(operator.sub, self, other)

    def __mul__(self, other: Any) -> "Remote":
        return self._derive(operator.mul, self, other)

    def __pow__(self, other: Any) -> "Remote":
        return self._derive(operator.pow, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This value is on the shards. Reach it through RowSums.")

    __bool__ = __iter__ = __array__ = __reduce__ = _refuse


def _call(function: Callable[..., Any], options: dict[str, Any], *arguments: Any) -> Any:
    return function(*arguments, **options)
