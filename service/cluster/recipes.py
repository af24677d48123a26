"""How a shard makes a value, and makes it again if its worker is lost.

A recipe names a function and its arguments, which may be recipes. Following it always gives the same bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Recipe:
    number: int  # under which a shard keeps the value
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Payload:
    """An argument that is large, and so is sent to each shard only once."""

    number: int
    for_rows: Callable[[slice], Any] = lambda rows: None  # what a shard gets, from the rows that it has

    def __reduce__(self) -> tuple[Any, ...]:
        return Payload, (self.number,)


def payloads_in(recipe: Recipe, seen: set[int]) -> Iterator[Payload]:
    for argument in recipe.arguments:
        if isinstance(argument, Recipe | Payload) and argument.number not in seen:
            seen.add(argument.number)
            yield from [argument] if isinstance(argument, Payload) else payloads_in(argument, seen)


def value_of(argument: Any, known: dict[int, Any]) -> Any:
    """`known` has the payloads, and the values made so far. It gains those that are made now."""
    if isinstance(argument, Recipe) and argument.number not in known:
        known[argument.number] = argument.function(*(value_of(each, known) for each in argument.arguments))
    return known[argument.number] if isinstance(argument, Recipe | Payload) else argument
