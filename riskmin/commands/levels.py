"""`riskmin levels`."""

import argparse

from riskmin import output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        columns = remote.pinned(client, arguments).levels()
    rows = [{"column": each["column"], "level": level} for each in columns for level in each["levels"]]
    output.show(arguments, columns, output.table(rows, ("column", "level")))
