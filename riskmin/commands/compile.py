"""`riskmin compile`."""

import argparse


def add_flags(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> None:
    from riskmin.solvers import warm_up

    warm_up.everything()
    print("The kernels are compiled.")
