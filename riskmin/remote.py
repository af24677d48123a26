"""What the commands share that call a server.

Results go to standard output, and all else to standard error.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from riskmin import flags
from riskmin.client import DEFAULT_URL, Client, Json, Model, RiskminError
from riskmin.pictures import names_pictures
from riskmin.service.schemas.datasets import Upload
from riskmin.wire import is_address, of_use


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `session` reads."""
    parser.add_argument(
        "--url", help=f"Default: RISKMIN_URL, else {DEFAULT_URL}. A key goes in RISKMIN_API_KEY."
    )


def add_upload_flags(parser: argparse.ArgumentParser, **about_file: Any) -> None:
    """Those that `upload` reads."""
    about_file.setdefault(
        "help", "A file, a folder of pictures, or a file:// or s3:// address for the server to read."
    )
    parser.add_argument("file", metavar="FILE", **about_file)
    flags.add(parser, "upload", Upload.model_json_schema(), skip=("file", "name", "source", "uri"))


def add_model_flags(parser: argparse.ArgumentParser, takes_bundle: bool = False) -> None:
    """For a command that is about one model."""
    parser.add_argument(
        "model_id",
        metavar="MODEL_ID",
        help="Or an alias." + " Or a bundle's file, which needs no server." * takes_bundle,
    )
    add_flags(parser)


@contextmanager
def session(arguments: argparse.Namespace) -> Iterator[Client]:
    with brief_errors(), Client(arguments.url) as client:
        yield client


@contextmanager
def brief_errors() -> Iterator[None]:
    """An error inside the block ends the command, with a message of one line."""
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


def progress_bars() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )


def upload(client: Client, arguments: argparse.Namespace, **defaults: Any) -> Json:
    options = defaults | flags.given(arguments, "upload")
    if is_address(arguments.file):
        with progress_bars() as bars:
            task = bars.add_task("Importing", total=None)

            def show(state: Json) -> None:
                done, total = state["bytes_done"], state["bytes_total"]
                caption = f"Importing {decimal(done)} of {decimal(total)}" if done < total else "Storing"
                # A full bar would stop its clock.
                bars.update(task, description=caption, completed=done, total=total + 1)

            return client.upload(arguments.file, options.pop("labels", None), show, **options)
    if names_pictures(arguments.file):
        with progress_bars() as bars:
            bars.add_task("Uploading", total=None)
            return client.upload(arguments.file, options.pop("labels", None), **options)
    with progress_bars() as bars, bars.open(Path(arguments.file), "rb", description="Uploading") as file:
        return client.upload(file, options.pop("labels", None), name=Path(arguments.file).name, **options)


@contextmanager
def uploaded_for(model: Model, arguments: argparse.Namespace) -> Iterator[Json]:
    """The file, read as the model's training data was. It is deleted afterwards."""
    dataset = upload(model.client, arguments, like=model.id)
    try:
        warn(of_use(dataset["warnings"]))
        yield dataset
    finally:
        model.client.delete_dataset(dataset["id"])


def names_bundle(arguments: argparse.Namespace) -> bool:
    """An alias may end in .riskmin too, but has no slash."""
    name = arguments.model_id
    return "/" in name or (name.lower().endswith(".riskmin") and Path(name).exists())


def pinned(client: Client, arguments: argparse.Namespace) -> Model:
    """The command's model. It stays the same if an alias moves meanwhile."""
    if names_bundle(arguments):
        sys.exit(
            "Error: with a bundle, only a command that is given a data file works. Import it for this one."
        )
    try:
        return client.model(client.model(arguments.model_id).info["id"])
    except RiskminError as error:
        if arguments.model_id.lower().endswith(".riskmin"):
            error.args = (f"There is no file {arguments.model_id}. {error}",)
        raise


def warn(warnings: list[Json]) -> None:
    for warning in warnings:
        print(printable(f"Warning: {warning['message']}"), file=sys.stderr)


def printable(text: str) -> str:
    """A file's text must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
