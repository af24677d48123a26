"""`riskmin curves`."""

import argparse

from riskmin import output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        curves = remote.pinned(client, arguments).curves()
    thresholds, reliability = (output.table(curves[name]) for name in ("thresholds", "reliability"))
    output.show(arguments, curves, ["Thresholds", *thresholds, "", "Reliability", *reliability])
