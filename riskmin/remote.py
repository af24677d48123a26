"""What the commands share that call a server.

Results go to standard output, and all else to standard error.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from riskmin import flags
from riskmin.client import DEFAULT_URL, Client, Json, RiskminError
from service.schemas.datasets import Upload


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `session` reads."""
    parser.add_argument(
        "--url", help=f"Default: RISKMIN_URL, else {DEFAULT_URL}. A key goes in RISKMIN_API_KEY."
    )


def add_upload_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `upload` reads."""
    parser.add_argument("file", metavar="FILE")
    flags.add(parser, "upload", Upload.model_json_schema(), skip=("file", "source", "name"))


@contextmanager
def session(arguments: argparse.Namespace) -> Iterator[Client]:
    """A client. An error inside the block ends the command, with a message of one line."""
    try:
        with Client(arguments.url) as client:
            yield client
    except RiskminError as error:
        sys.exit(printable(f"Error: {error}"))
    except OSError as error:
        sys.exit(printable(f"Error: {error.filename or 'output'}: {error.strerror}."))
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        sys.exit(130)


def progress_bars() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )


def upload(client: Client, arguments: argparse.Namespace, **defaults: Any) -> Json:
    options = defaults | flags.given(arguments, "upload")
    with progress_bars() as bars, bars.open(Path(arguments.file), "rb", description="Uploading") as file:
        return client.upload(file, options.pop("labels", None), name=Path(arguments.file).name, **options)


def warn(warnings: list[Json]) -> None:
    for warning in warnings:
        print(printable(f"Warning: {warning['message']}"), file=sys.stderr)


def printable(text: str) -> str:
    """A file's text must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
