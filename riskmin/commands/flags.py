"""Command-line flags made from the API's schemas, so that a new field is a new flag."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from riskmin.commands import Flags

Schema = dict[str, Any]
_ALONE_MEANS_TRUE: dict[str, Any] = {"nargs": "?", "const": True}


def of(title: str, request: type[BaseModel], skip: Collection[str] = ("dataset_id",)) -> Flags:
    """A nested field is a flag such as --kernel.gamma."""

    def add(parser: argparse.ArgumentParser) -> None:
        group, schema = parser.add_argument_group(title), request.model_json_schema()
        for name, field in _fields(schema, schema.get("$defs", {})):
            if name not in skip:
                kinds = field.get("anyOf", [field])
                choices = ", ".join(choice for kind in kinds for choice in kind.get("enum", ()))
                group.add_argument(
                    f"--{name}".replace("_", "-"),
                    dest=f"{title}.{name}",
                    type=_reader(kinds),
                    default=argparse.SUPPRESS,
                    metavar="VALUE",
                    **(_ALONE_MEANS_TRUE if _is_switch(kinds) else {}),
                    help=f"{field.get('description', '')} {choices}".replace("%", "%%"),
                )

    return add


def _fields(schema: Schema, definitions: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    """Those that take a value, by their dotted names."""
    for name, field in schema["properties"].items():
        kinds = field.get("anyOf", [field])
        if inner := next((kind["$ref"].rpartition("/")[2] for kind in kinds if "$ref" in kind), None):
            yield from _fields(definitions[inner], definitions, f"{prefix}{name}.")
        if any("$ref" not in kind and kind.get("type") != "null" for kind in kinds):
            yield prefix + name, field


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


def written(request: BaseModel, skip: Collection[str] = ("dataset_id",)) -> str:
    """The flags that give this request, for a shell."""
    schema, words = request.model_json_schema(), []
    stated = request.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=set(skip))
    names = [name for name, _ in _fields(schema, schema.get("$defs", {}))]
    for name in names:
        group, _, own = name.rpartition(".")
        fields = stated.get(group) if group else stated
        value = fields.get(own) if isinstance(fields, dict) else None
        has_own_flags = isinstance(value, dict) and any(each.startswith(f"{name}.") for each in names)
        if value is not None and not has_own_flags:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            words.append(f"--{name.replace('_', '-')}={shlex.quote(text)}")
    return " ".join(words)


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
