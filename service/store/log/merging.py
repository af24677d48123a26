"""Which small segments to join. Joining only those of like size writes each row a few times at most."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Row

from riskmin.service.store.log.segments import MOST_BYTES, MOST_ROWS

AT_ONCE = 8
_MOST_AT_ONCE = 256


def batches(segments: Iterable[Row[Any]], today: int) -> Iterator[list[Row[Any]]]:
    """A day that is over gets no more rows, so all its segments are joined, as far as they fit."""
    groups = defaultdict(list)
    for row in segments:
        tier = int(math.log(row.rows, AT_ONCE)) if row.day >= today else None
        groups[row.day, row.model_id, row.layout, tier].append(row)
    for (*_, tier), group in groups.items():
        batch: list[Row[Any]] = []
        rows = size = 0
        for row in group:
            rows, size = rows + row.rows, size + row.bytes
            if rows > MOST_ROWS or size > MOST_BYTES or len(batch) == _MOST_AT_ONCE:
                if len(batch) > 1:
                    yield batch
                batch, rows, size = [], row.rows, row.bytes
            batch.append(row)
        if len(batch) >= (2 if tier is None else AT_ONCE):
            yield batch
