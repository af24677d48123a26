"""`riskmin import`."""

import argparse

from riskmin import output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="A .riskmin bundle.")
    parser.add_argument("--name", help="Default: the name in the bundle.")
    remote.add_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        model = client.import_model(arguments.file, arguments.name).info
    output.show(arguments, model, [f"Model     {model['id']}"])
