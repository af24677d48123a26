"""A command's data file, on its way to a server, and the commands about a stored dataset."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from riskmin.client import Client
from riskmin.commands import flag, flags
from riskmin.commands.output import table, warn
from riskmin.commands.remote import JSON, Result, command, limit
from riskmin.pictures import names_pictures
from riskmin.service.schemas.datasets import Upload
from riskmin.wire import Json, is_address

FILE = flag(
    "file",
    metavar="FILE",
    help="A file, a folder of pictures, or a file:// or s3:// address for the server to read.",
)
_OF_LOG = ("alias", "since", "until")
UPLOAD = flags.of("upload", Upload, skip=("file", "name", "source", "uri", *_OF_LOG))
_DATASET = flag("dataset_id", metavar="DATASET_ID")


@command(_DATASET, JSON, limit(10))
def rows_command(arguments: Namespace) -> Result:
    rows = Client(arguments.url).rows(arguments.dataset_id, arguments.limit)
    unrounded = [
        {name: repr(cell) if isinstance(cell, float) else cell for name, cell in each.items()}
        for each in rows
    ]
    return rows, table(unrounded)


@command(_DATASET, flag("--target", help="A table's label column."), JSON)
def labels_command(arguments: Namespace) -> Result:
    labels = Client(arguments.url).labels(arguments.dataset_id, arguments.target)
    return labels, table([each | {"label": str(each["label"])} for each in labels])


@command(
    _DATASET, JSON, flags.of("upload", Upload, set(Upload.model_fields) - {"name", "types", "missing_values"})
)
def retype_command(arguments: Namespace) -> Result:
    return _described(Client(arguments.url).retype(arguments.dataset_id, **flags.given(arguments, "upload")))


@command(
    flag("--source", action="append", metavar="DATASET_ID", help="Repeat it for each dataset to join."),
    JSON,
    flags.of("upload", Upload, set(Upload.model_fields) - {"name", "types", *_OF_LOG}),
)
def dataset_command(arguments: Namespace) -> Result:
    options = flags.given(arguments, "upload")
    if not (arguments.source or "alias" in options):
        sys.exit("Error: give --source for each dataset to join, or the --alias of a log.")
    return _described(Client(arguments.url).upload(source=arguments.source, **options))


def _described(dataset: Json) -> Result:
    warn(dataset["warnings"])
    columns = table(dataset["columns"], ("name", "type", "format", "missing"))
    return dataset, [f"Dataset   {dataset['id']}", "", *columns]


def upload(client: Client, arguments: Namespace, **defaults: Any) -> Json:
    options, path = defaults | flags.given(arguments, "upload"), arguments.file
    with progress_bars() as bars:
        if not (is_address(path) or names_pictures(path)):
            with bars.open(Path(path), "rb", description="Uploading") as file:
                return client.upload(file, name=Path(path).name, **options)
        task = bars.add_task("Importing" if is_address(path) else "Uploading", total=None)

        def show(state: Json) -> None:
            done, total = state["bytes_done"], state["bytes_total"]
            caption = f"Importing {decimal(done)} of {decimal(total)}" if done < total else "Storing"
            # A full bar would stop its clock.
            bars.update(task, description=caption, completed=done, total=total + 1)

        return client.upload(path, progress=show, **options)


def progress_bars() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
