"""`riskmin drift`."""

import argparse

from riskmin import models_and_files, output, remote
from riskmin.answering import Answering

_FIELDS = ("column", "psi", "missing", "training_missing", "unseen")


def add_flags(parser: argparse.ArgumentParser) -> None:
    models_and_files.add_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    drift, _ = models_and_files.examine(arguments, Answering.drift)
    remote.warn(drift["warnings"])
    headline = f"On {drift['rows']} rows, the scores have a psi of {drift['predictions']['psi']:.3g}."
    guide = "A psi under 0.1 is calm, and one over 0.25 is a large move."
    output.show(arguments, drift, [f"{headline} {guide}", "", *output.table(drift["columns"], _FIELDS)])
