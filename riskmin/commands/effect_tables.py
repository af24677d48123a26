"""What `riskmin effects` prints."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from riskmin.commands.output import aligned, cell
from riskmin.wire import Json


def lines(reply: Json) -> Iterator[str]:
    """A table for each effect, with a column for each score."""
    classes, against = (
        each if isinstance(each, list) else [each] for each in (reply["class"], reply["against"])
    )
    scores = [f"for {cell(each)}" for each in classes]
    if reply["against"] is not None:
        scores = [f"{own} against {cell(other)}" for own, other in zip(scores, against, strict=True)]
    start = f"mean score of {reply['rows']} rows" if "rows" in reply else "intercept"
    yield from aligned([["", *scores], [start, *np.ravel(reply["intercept"]).tolist()]])
    for item in reply["items"]:
        parts = item.get("parts") or [None] * len(item["columns"])
        names = [
            name if part in (None, "days") else f"{name}: {part}"
            for name, part in zip(item["columns"], parts, strict=True)
        ]
        axes = zip(item["values"] if len(parts) > 1 else [item["values"]], parts, strict=True)
        places = product(*([_value(each, part) for each in values] for values, part in axes))
        figures = np.reshape(item["effect"], (-1, len(scores))).tolist()
        rows = [[*place, *own] for place, own in zip(places, figures, strict=True)]
        if "slope" in item:
            rows.append(["(slope)", *np.ravel(item["slope"]).tolist()])
        yield ""
        yield from aligned([[*names, *scores], *rows])


def _value(value: Any, part: str | None) -> Any:
    if value is None:
        return "(missing)"
    return (
        str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00") if part == "days" else value
    )
