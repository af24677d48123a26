"""`riskmin rows`."""

import argparse

from riskmin import flags, output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset_id", metavar="DATASET_ID")
    remote.add_flags(parser)
    output.add_flags(parser)
    flags.add_limit(parser, 10)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        rows = client.rows(arguments.dataset_id, arguments.limit)
    unrounded = [
        {name: repr(cell) if isinstance(cell, float) else cell for name, cell in each.items()}
        for each in rows
    ]
    output.show(arguments, rows, output.table(unrounded))
