"""What the commands share that call a server."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from riskmin.client import Client, Model, RiskminError
from riskmin.commands import Command, Flags, flag
from riskmin.commands.output import printable
from riskmin.connection import DEFAULT_URL

Result = tuple[Any, Iterable[str]]  # for a program, and as lines for a person
Remote = Callable[[Namespace], Result | None]

MODEL = flag("model_id", metavar="MODEL_ID", help="Or an alias.")
JSON = flag("--json", action="store_true", help="Print the result as JSON.")
_URL = flag("--url", help=f"Default: RISKMIN_URL, else {DEFAULT_URL}. A key goes in RISKMIN_API_KEY.")


def command(*flags: Flags) -> Callable[[Remote], Command]:
    """One that takes --url, prints any result that it returns, and gives an error as one line."""

    def declare(function: Remote) -> Command:
        def run(arguments: Namespace) -> None:
            with _brief_errors():
                result = function(arguments)
            if result:
                write(result, arguments)

        return Command((*flags, _URL), run)

    return declare


def write(result: Result, arguments: Namespace) -> None:
    reply, lines = result
    print(json.dumps(reply, indent=2) if arguments.json else "\n".join(map(printable, lines)))


def limit(default: int) -> Flags:
    def count(text: str) -> int:
        if not 0 < int(text) < 2**31:
            raise ValueError
        return int(text)

    return flag("--limit", type=count, default=default, help=f"The most to show. Default: {default}.")


def names_bundle(arguments: Namespace) -> bool:
    """An alias may end in .riskmin too, but has no slash."""
    name = arguments.model_id
    return "/" in name or (name.lower().endswith(".riskmin") and Path(name).exists())


def pinned(arguments: Namespace) -> Model:
    """The command's model. It stays the same if an alias moves meanwhile."""
    if names_bundle(arguments):
        sys.exit(
            "Error: with a bundle, only a command that is given a data file works. Import it for this one."
        )
    client = Client(arguments.url)
    try:
        return client.model(client.model(arguments.model_id).info["id"])
    except RiskminError as error:
        if arguments.model_id.lower().endswith(".riskmin"):
            error.args = (f"There is no file {arguments.model_id}. {error}",)
        raise


@contextmanager
def _brief_errors() -> Iterator[None]:
    try:
        with catch_warnings(action="ignore"):  # commands print their own
            yield
    except RiskminError as error:
        sys.exit(printable(f"Error: {error}"))
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.exit(printable(f"Error: {error.filename or 'output'}: {error.strerror}."))
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        sys.exit(130)
