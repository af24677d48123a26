"""`riskmin coefficients`."""

import argparse

from riskmin import flags, output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    output.add_flags(parser)
    flags.add_limit(parser, 20)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        weights = remote.pinned(client, arguments).coefficients(arguments.limit)
    output.show(arguments, weights, output.table(weights))
