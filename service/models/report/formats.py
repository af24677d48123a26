"""How the report writes figures and names."""

import json
import math
from collections.abc import Callable
from decimal import ROUND_FLOOR, Context
from typing import Any

from markupsafe import Markup

_ABSENT = "\N{EN DASH}"
_LONGEST_NAME = 70


def name(value: Any) -> Markup:
    """A user's, kept apart from the text around it whichever way it is written. Long ones keep both ends."""
    if isinstance(value, list):
        return Markup(", ").join(map(name, value)) or Markup("(none)")
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME - 20]}…{text[-19:]}"
    return Markup("<bdi>{}</bdi>").format(text)


def _figure(write: Callable[[float], str]) -> Callable[[Any], str]:
    """It takes an interval too."""

    def written(value: Any) -> str:
        if isinstance(value, list | tuple):
            return " to ".join(map(written, value))
        return write(value) if isinstance(value, int | float) else _ABSENT

    return written


def _percent(share: float) -> str:
    """Never 0% or 100% unless it is."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.05%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def _ratio(ratio: float) -> str:
    """With two digits of its distance from 1, since a unit may be as small as a cent."""
    places = 2 - math.floor(math.log10(abs(ratio - 1))) if ratio != 1 else 0
    return f"{ratio:#.{min(max(places, 3), 12)}g}".removesuffix(".")


FILTERS: dict[str, Callable[..., Any]] = {
    "name": name,
    "number": _figure("{:.3g}".format),
    "fixed": _figure("{:.3f}".format),
    "effect": _figure("{:z.2f}".format),
    "whole": _figure("{:,}".format),
    "percent": _figure(_percent),
    "ratio": _figure(_ratio),
    "p_value": _figure(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
    # Rounded down, or a bound as printed could be false.
    "at_least": _figure(lambda bound: f"{float(Context(7, ROUND_FLOOR).create_decimal(bound)):.7g}"),
}
