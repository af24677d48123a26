"""`riskmin delete`."""

import argparse

from riskmin import remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("model", "job", "dataset", "alias"))
    parser.add_argument("ids", metavar="ID", nargs="+", help="For an alias, its name. Its model stays.")
    remote.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        delete = {
            "model": lambda id: client.model(id).delete(),
            "job": client.delete_job,
            "dataset": client.delete_dataset,
            "alias": client.delete_alias,
        }[arguments.kind]
        for id in arguments.ids:
            delete(id)
