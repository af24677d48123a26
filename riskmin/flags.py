"""Command-line flags made from the API's schemas, so that a new field is a new flag."""

import argparse
import json
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

Schema = dict[str, Any]
_ALONE_MEANS_TRUE: dict[str, Any] = {"nargs": "?", "const": True}


def add(parser: argparse.ArgumentParser, title: str, schema: Schema, skip: Collection[str]) -> None:
    """A nested field is a flag such as --kernel.gamma."""
    group = parser.add_argument_group(title)

    def add_fields(fields: Schema, prefix: str) -> None:
        for name, field in fields.items():
            kinds = field.get("anyOf", [field])
            if inner := next((kind["$ref"].rpartition("/")[2] for kind in kinds if "$ref" in kind), None):
                add_fields(schema["$defs"][inner]["properties"], f"{prefix}{name}.")
            is_plain = any("$ref" not in kind and kind.get("type") != "null" for kind in kinds)
            if is_plain and prefix + name not in skip:
                choices = ", ".join(choice for kind in kinds for choice in kind.get("enum", ()))
                group.add_argument(
                    f"--{prefix}{name}".replace("_", "-"),
                    dest=f"{title}.{prefix}{name}",
                    type=_reader(kinds),
                    default=argparse.SUPPRESS,
                    metavar="VALUE",
                    **(_ALONE_MEANS_TRUE if _is_switch(kinds) else {}),
                    help=f"{field.get('description', '')} {choices}".replace("%", "%%"),
                )

    add_fields(schema["properties"], "")


def _is_switch(kinds: list[Schema]) -> bool:
    """True or false, or else some word such as `auto`."""
    return kinds[0].get("type") == "boolean" and all("const" in kind for kind in kinds[1:])


def _reader(kinds: list[Schema]) -> Callable[[str], Any]:
    types = {kind.get("type") for kind in kinds} - {"null"}

    def read(text: str) -> Any:
        if "array" in types and not text.startswith("["):
            return [_reader([kinds[0]["items"]])(item.strip()) for item in text.split(",")]
        is_label = {"string", "boolean"} <= types and not _is_switch(kinds)  # the server matches its text
        if types != {"string"} and not is_label:
            for parse in (json.loads, float):
                with suppress(ValueError):
                    return parse(text.lower() if "boolean" in types else text)
        return text  # if it is wrong, the server will say how

    return read


def given(arguments: argparse.Namespace, title: str) -> dict[str, Any]:
    """The flags of one group that were used, as a request's fields."""
    fields: dict[str, Any] = {}
    for key, value in vars(arguments).items():
        group, *path = key.split(".")
        if group != title or not path:
            continue
        if len(path) > 1 and hasattr(arguments, f"{title}.{path[0]}"):
            sys.exit(f"Error: give --{path[0]} or --{'.'.join(path)}, and not both.")
        (fields.setdefault(path[0], {}) if len(path) > 1 else fields)[path[-1]] = value
    return fields


def add_limit(parser: argparse.ArgumentParser, default: int) -> None:
    def count(text: str) -> int:
        if not 0 < int(text) < 2**31:
            raise ValueError
        return int(text)

    parser.add_argument("--limit", type=count, default=default, help=f"The most to show. Default: {default}.")
