"""Scores from a reply of /effects alone."""

from datetime import UTC, datetime

import numpy as np

_CALENDAR = {"weekday": "%A", "hour": "hour %H", "month": "%B"}


def _part_of(cell, part):
    if part == "(missing)":
        return float(cell is None)
    if cell is None or part is None:
        return cell
    if isinstance(cell, list):
        return cell[int(part)]
    moment = datetime.fromisoformat(cell)
    if part in _CALENDAR:
        return moment.strftime(_CALENDAR[part])
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400


def _at(cell, values, effect, slope):
    if cell is None or not isinstance(values[0], float):
        return effect[values.index(cell) if cell in values else -2]
    knots = [each for each in values if each is not None]
    within = np.apply_along_axis(lambda own: np.interp(cell, knots, own), 0, effect[: len(knots)])
    return within + (cell - np.clip(cell, knots[0], knots[-1])) * np.array(slope or 0)


def rebuilt(reply, rows):
    """Rows x scores, for `class`."""
    scores = np.tile(reply["intercept"], (len(rows), 1))
    for item in reply["items"]:
        columns, table = item["columns"], np.array(item["effect"])
        lists = item["values"] if len(columns) == 2 else [item["values"]]
        axes = list(zip(columns, item.get("parts") or [None] * len(columns), lists, strict=True))
        for at, row in enumerate(rows):
            effect = table
            for column, part, values in axes:
                effect = _at(_part_of(row[column], part), values, effect, item.get("slope"))
            scores[at] += effect
    return scores
