"""`riskmin worker`."""

import argparse

from riskmin import local


def add_flags(parser: argparse.ArgumentParser) -> None:
    local.add_flags(parser)
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)  # passed by `serve`


def run(arguments: argparse.Namespace) -> None:
    settings = local.read_settings(arguments)
    with local.loading_libraries():
        from riskmin.workers.worker import Worker

    Worker(settings).run(arguments.supervised)
