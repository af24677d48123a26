"""`riskmin migrate`."""

import argparse

from riskmin import local


def add_flags(parser: argparse.ArgumentParser) -> None:
    local.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    local.update_database(local.read_settings(arguments))
    print("The database is up to date.")
