"""From JSON objects to a table's columns. An inner object's fields become columns such as `user.age`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json, to_json

from riskmin.service.data.cells.levels import parents
from riskmin.service.data.formats.pieces import ARRAY, STRING, RawTable
from riskmin.service.data.formats.typed import as_cells, joined
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge

Objects = Iterable[tuple[int, dict[str, Any]]]  # some objects, each after the number of its line


def as_table(blocks: Iterable[Objects], limits: Limits) -> RawTable:
    """A block at a time, since Python's values take many times the memory of Arrow's."""
    chunks_of: dict[str, list[pa.Array]] = {}
    lines: list[int] = []
    seen: dict[str, set[type]] = defaultdict(set)
    for block in blocks:
        before = len(lines)
        found: dict[str, dict[int, Any]] = defaultdict(dict)
        for row, (number, record) in enumerate(block):
            for name, value in _fields(record, "", number, limits, 1):
                if row in found[name]:
                    raise InvalidInput("bad_line", f"Line {number} has the field {show(name)} twice.")
                found[name][row] = value
            lines.append(number)
            limits.check_columns(len(found))
        names = chunks_of.keys() | found.keys()
        limits.check_columns(len(names))
        limits.check_unpacked(8 * len(lines) * len(names))  # an absent field takes as much room as a number
        for name in found:
            chunks_of.setdefault(name, [pa.nulls(before)])
        for name, chunks in chunks_of.items():
            values = list(map(found[name].get, range(len(lines) - before)))
            kinds = set(map(type, values)) - {type(None)}
            seen[name] |= kinds
            chunks.append(_column(values, kinds))
    if not chunks_of:
        raise InvalidInput("no_rows", "The file has no object with a field.")
    objects = {parent for name in chunks_of for parent in parents(name)}
    kept = [name for name in chunks_of if seen[name] or name not in objects]  # a null object is no column
    return RawTable(
        kept,
        [joined(chunks_of.pop(name)) for name in kept],
        np.array(lines),
        [],
        typed=True,
        stated={
            at: ARRAY if list in seen[name] else STRING
            for at, name in enumerate(kept)
            if list in seen[name] or seen[name] == {str}
        },
    )


def parse(content: bytes, line: int, limits: Limits, in_array: bool = False) -> Any:
    """The value that begins on this line of its file."""
    try:
        return from_json(content)
    except ValueError as error:
        reason, _, place = str(error).rpartition(" at line ")
    if reason.startswith("recursion limit"):  # which has no class of its own
        raise _too_deep(line, limits)
    own_line, column = place.split(" ", 1)
    start = b" ".join(content[:200].split()).decode(errors="ignore")
    where = (
        f", in the object that begins {show(start)}" if in_array else f" at {column}. Write one object a line"
    )
    raise InvalidInput("bad_line", f"Line {line + int(own_line) - 1} is not JSON: {reason}{where}.")


def _fields(
    record: dict[str, Any], prefix: str, line: int, limits: Limits, depth: int
) -> Iterator[tuple[str, Any]]:
    if depth > limits.nesting:
        raise _too_deep(line, limits)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.", line, limits, depth + 1)
        elif isinstance(value, list) and depth + _depth(value) > limits.nesting:
            raise _too_deep(line, limits)
        else:
            yield prefix + name, value


def _depth(value: Any) -> int:
    if not isinstance(value, list | dict):
        return 0
    inner = value.values() if isinstance(value, dict) else value
    return 1 if {list, dict}.isdisjoint(map(type, inner)) else 1 + max(map(_depth, inner))


def _too_deep(line: int, limits: Limits) -> TooLarge:
    return TooLarge("too_deep", f"Line {line} is nested deeper than the limit of {limits.nesting} levels.")


def _column(values: list[Any], kinds: set[type]) -> pa.Array:
    if kinds <= {int, float} or (len(kinds) == 1 and list not in kinds):
        try:
            return as_cells(pa.array(values))
        except (pa.ArrowInvalid, OverflowError):  # a whole number that no float holds
            pass
    spelled = [each if each is None or isinstance(each, str) else to_json(each).decode() for each in values]
    return pa.array(spelled, pa.large_string())
