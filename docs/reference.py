"""Writes reference.md from the API's schema, the settings, the argument parsers and the solvers' registry."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskmin import cli
from riskmin.service.api.app import create_app
from riskmin.service.data.options import Limits
from riskmin.service.settings import Settings
from riskmin.solvers.convex.registry import SOLVERS
from riskmin.solvers.families.kernel.options import SVM_SOLVERS

Json = dict[str, Any]
PAGE = Path(__file__).with_suffix(".md")

TEMPLATE = """# Reference

`make docs` generates this page from the code. A running server's `/docs` has each field's type and range.

## Routes

[Call the API](api.md) has the conventions and errors. Brackets name the [reply](#replies), or a list's items.

{routes}

Their parameters:

{parameters}

## Upload

The form of `POST /datasets` and `POST /imports`. An empty field counts as not given.
See [Bring your data](data.md).

{upload}

## Spec

The body of `POST /train`. Only `dataset_id` is required, and `target` for a table.

{spec}

## Other requests

{requests}

## Replies

{replies}

## Solvers

A spec that names a solver, but no loss or penalty, gets the first in its row.

| solver | losses | penalties | `solver_options` |
|---|---|---|---|
{solvers}

## Commands

`--help` describes each flag. [A request's fields](clients.md#command-line) are flags too.

{commands}

## Settings

The server reads these environment variables. Brackets give defaults. Write a list with commas.
Input past a limit gets an error that states it.

{settings}
- `RISKMIN_CACHE_DIR`: For compiled code. Default: the user's cache folder.
"""


def page() -> str:
    with tempfile.TemporaryDirectory() as folder:
        api = create_app(Settings.model_construct(data_dir=Path(folder))).openapi()
    schemas = api["components"]["schemas"]
    operations = {
        f"{method.upper()} {path}": operation
        for path, methods in sorted(api["paths"].items())
        for method, operation in methods.items()
    }
    sections = {
        "routes": (_route(name, operation) for name, operation in operations.items()),
        "parameters": _parameters(operations),
        "upload": _fields(schemas["Upload"], schemas),
        "spec": _fields(schemas["Spec"], schemas),
        "requests": _requests(operations, schemas),
        "replies": _replies(operations, schemas),
        "solvers": (
            f"| `{name}` | {' | '.join(map(', '.join, (each.losses, each.penalties, each.options)))} |"
            for name, each in (SOLVERS | SVM_SOLVERS).items()
        ),
        "commands": map(_command, cli.COMMANDS),
        "settings": map(_setting, Settings.model_fields),
    }
    return TEMPLATE.format(**{name: "\n".join(lines) for name, lines in sections.items()})


def _item(name: str, description: str | None, facts: str = "") -> str:
    return f"- `{name}`" + (f" ({facts})" if facts else "") + (f": {description}" if description else "")


def _listed(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _kinds(schema: Json) -> list[Json]:
    """The alternatives of a field, or of its items."""
    return [kind.get("items", kind) for kind in schema.get("anyOf", [schema])]


def _referred(schema: Json) -> str | None:
    return next((kind["$ref"].rpartition("/")[2] for kind in _kinds(schema) if "$ref" in kind), None)


def _reply(operation: Json) -> str | None:
    """The name of its schema, if it is JSON."""
    success = next(reply for status, reply in operation["responses"].items() if status.startswith("2"))
    return _referred(success.get("content", {}).get("application/json", {}).get("schema", {}))


def _route(name: str, operation: Json) -> str:
    parameters = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    query = "&".join(each for each in parameters if each not in ("limit", "cursor"))
    reply = (_reply(operation) or "").removeprefix("Page_").removesuffix("_")
    return _item(f"{name}?{query}".rstrip("?"), operation.get("description"), "" if "_" in reply else reply)


def _parameters(operations: Json) -> Iterator[str]:
    described = {
        parameter["name"]: parameter["description"]
        for operation in operations.values()
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "query" and "description" in parameter
    }
    return (_item(name, description) for name, description in described.items())


def _fields(schema: Json, schemas: Json, prefix: str = "") -> Iterator[str]:
    for name, field in schema["properties"].items():
        choices = [choice for kind in _kinds(field) for choice in kind.get("enum", ())]
        facts = [_listed(choices)] if choices and name != "solver" else []  # solvers have their own table
        if (default := field.get("default")) is not None:
            facts.append(f"default `{default if isinstance(default, str) else json.dumps(default)}`")
        inner = _referred(field)
        if not inner or "description" in field:
            yield _item(prefix + name, field.get("description"), "; ".join(facts))
        if inner:
            yield from _fields(schemas[inner], schemas, f"{name}.")


def _requests(operations: Json, schemas: Json) -> Iterator[str]:
    for name, operation in operations.items():
        for content in operation.get("requestBody", {}).get("content", {}).values():
            body = schemas.get(_referred(content["schema"]), content["schema"])
            if body["title"] not in ("Upload", "Spec"):
                yield _item(name, _listed(body["properties"]))


def _replies(operations: Json, schemas: Json) -> Iterator[str]:
    """Every object that a reply may hold, but for the spec, and for those of /v2, which are standard."""
    waiting = [_reply(operation) for name, operation in operations.items() if " /v2" not in name]
    found = set()
    while waiting:
        if (name := waiting.pop()) not in (None, "Spec", *found):
            found.add(name)
            waiting += map(_referred, schemas[name]["properties"].values())
    for name in sorted(found):
        if not name.startswith("Page_"):
            yield f"- {name}: {_listed(schemas[name]['properties'])}"


def _command(name: str) -> str:
    parser, _ = cli.load(name)
    words = [name]
    for action in parser._actions:
        if not action.option_strings:
            word = action.metavar or "|".join(action.choices)
            words.append(f"[{word}]" if action.nargs == "?" else word)
        elif (
            action.help != argparse.SUPPRESS and "." not in action.dest and action.dest not in ("help", "url")
        ):
            words.append("/".join(action.option_strings))
    return _item(" ".join(words), cli.COMMANDS[name])


def _setting(name: str) -> str:
    field = Settings.model_fields[name]
    default = field.default or (name != "max_job_bytes" and getattr(Limits, name.removeprefix("max_"), None))
    if default and name.endswith("_bytes"):
        default = f"{default >> 30} GiB" if default >= 2**30 else f"{default >> 20} MiB"
    elif default and isinstance(default, int | float):
        default = f"{default:,.0f}"
    return _item(f"RISKMIN_{name.upper()}", field.description, str(default or ""))


if __name__ == "__main__":
    PAGE.write_text(page())
