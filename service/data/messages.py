"""Users' values inside errors and warnings."""

import difflib
import json
from collections.abc import Sequence

LONGEST_VALUE = 60
LONGEST_LIST = 10


def show(value: object) -> str:
    """A value as JSON spells it, cut short."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        value = value[:LONGEST_VALUE] + "..."  # inside its quotes, which show where the user's text ends
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return text if isinstance(value, str) or len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."


def show_all(values: Sequence[object]) -> str:
    shown = ", ".join(show(value) for value in values[:LONGEST_LIST])
    rest = len(values) - LONGEST_LIST
    return f"{shown} and {rest} more" if rest > 0 else shown


def suggest(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the columns which `name` may have meant."""
    by_lower = {known.lower(): known for known in names}
    nearest = difflib.get_close_matches(name[:200].lower(), by_lower)
    if nearest:
        return f"The nearest names are {show_all([by_lower[known] for known in nearest])}."
    return f"The columns are {show_all(names)}."
