"""A segment's labels, as its row in the database holds them: by position, and with no id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson
from sqlalchemy import Row


@dataclass(frozen=True, eq=False)
class Labels:
    values: list[Any]  # as they were sent. The first is None
    codes: np.ndarray  # for each row, a position in `values`

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        if row.label_codes is None:
            return cls([None], np.zeros(row.rows, np.uint8))
        return cls(row.label_values, np.frombuffer(row.label_codes, f"<u{len(row.label_codes) // row.rows}"))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        positions: dict[bytes, int] = {b"null": 0}  # by their JSON, in which true is not 1
        codes = []
        for part in parts:
            own = [positions.setdefault(orjson.dumps(value), len(positions)) for value in part.values]
            codes.append(np.array(own, np.uint32)[part.codes])
        return cls(list(map(orjson.loads, positions)), np.concatenate(codes))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.values, self.codes[rows])

    def with_new(self, rows: np.ndarray, labels: list[Any]) -> Self:
        both = self.joined([self, type(self)(labels, np.arange(len(labels)))])
        both.codes[rows] = both.codes[len(self.codes) :]
        return both[: len(self.codes)]

    def tolist(self) -> list[Any]:
        return [self.values[code] for code in self.codes.tolist()]

    def stored(self) -> dict[str, Any]:
        """Without the values that no row has any more."""
        is_used = np.bincount(self.codes, minlength=1) > 0
        is_used[0] = True
        values = [self.values[code] for code in np.flatnonzero(is_used)]
        codes = (is_used.cumsum() - 1).astype(np.min_scalar_type(len(values) - 1).newbyteorder("<"))
        return {"label_values": values, "label_codes": codes[self.codes].tobytes() if values[1:] else None}
