"""Bringing what an earlier release stored to today's format.

A manifest is upgraded each time that it is opened, and its files stay as they are. So a blob in a bucket, a
cached copy of it and a bundle all take one path, and an upgrade that is interrupted can lose nothing.
A field that is new needs no step here if its default is right for what was stored without it.
"""

from collections.abc import Callable
from typing import Any

from riskmin.service.errors import Conflict

Manifest = dict[str, Any]

VERSION = 3
_FIRST_RULES = dict.fromkeys(
    [
        "composes",
        "folds_words",
        "tolerant",
        "spells_numbers",
        "frees_strings",
        "lends_missing_values",
        "counts_seconds",
        "records_choices",
    ],
    False,
)


def upgraded(noun: str, fields: Manifest) -> Manifest:
    """The manifest of a dataset, a model or a preprocessor. It may be changed in place."""
    if fields["version"] > VERSION:
        raise Conflict(
            "newer_format",
            f"This {noun} is stored in format {fields['version']}, and this release reads up to {VERSION}. "
            "Upgrade riskmin.",
        )
    for (kind, version), step in _STEPS.items():
        if kind == noun and fields["version"] <= version:
            step(fields)
    return fields


def _dataset_from_1(fields: Manifest) -> None:
    fields["rules"] = _FIRST_RULES


def _preprocessor_from_1(fields: Manifest) -> None:
    """It kept nothing of its training table but its own inputs."""
    if "inputs" in fields:
        orders = {each["name"]: each["date_order"] for each in fields["inputs"] if each["date_order"]}
        fields["conventions"] = {"missing_values": fields["missing_values"], "date_orders": orders}


def _preprocessor_from_2(fields: Manifest) -> None:
    if "inputs" in fields:
        is_of_first = fields["conventions"].pop("legacy", True)
        fields["conventions"]["rules"] = _FIRST_RULES if is_of_first else {"tolerant": False}


# By what they upgrade and the version that they start from, in order.
_STEPS: dict[tuple[str, int], Callable[[Manifest], None]] = {
    ("dataset", 1): _dataset_from_1,
    ("encoder", 1): _preprocessor_from_1,
    ("encoder", 2): _preprocessor_from_2,
}
