"""Declaring a group of options: a frozen dataclass, with its limits in the annotations.

The API's schema, the command line's flags and the dashboard's form are all made from that one declaration.
"""

from dataclasses import MISSING, field
from typing import Annotated, Any

from annotated_types import Interval

Count = Annotated[int, Interval(ge=1, lt=2**31)]


def option(description: str, default: Any = MISSING) -> Any:
    """A field with a description for users."""
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata={"description": description})
    return field(default=default, metadata={"description": description})
