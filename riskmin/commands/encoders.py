"""The command that lists and installs this machine's encoders."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from riskmin.commands import command, flag
from riskmin.commands.output import table
from riskmin.commands.remote import JSON
from riskmin.commands.server import read_settings
from riskmin.service.encoders.catalogue import ENCODERS


@command(
    flag("action", nargs="?", choices=["add"], help="Install one ahead of time."),
    flag("name", nargs="?", choices=ENCODERS),
    flag("--folder", type=Path, help="A copy of its makers' repository. Default: it is downloaded."),
    JSON,
)
def encoders_command(arguments: Namespace) -> None:
    if (arguments.action or arguments.folder) and not arguments.name:
        sys.exit(f"Error: write `riskmin encoders add NAME`, with one of {', '.join(ENCODERS)}.")
    read_settings(arguments)
    from riskmin.service.encoders import files

    if arguments.name:
        source = arguments.folder and (lambda name: (arguments.folder / name).open("rb"))
        try:
            folder = files.install(ENCODERS[arguments.name], source)
        except files.Unavailable as error:
            sys.exit(f"Error: {error.message}")
        print(f"{arguments.name} is in {folder}.", file=sys.stderr)
    print(json.dumps(files.listing(), indent=2) if arguments.json else "\n".join(table(files.listing())))
