"""`riskmin drift`."""

import argparse

from riskmin import output, remote

_FIELDS = ("column", "psi", "missing", "training_missing", "unseen")


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    remote.add_upload_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        with remote.uploaded_for(model, arguments) as dataset:
            drift = model.drift(dataset)
    remote.warn(drift["warnings"])
    headline = f"On {drift['rows']} rows, the scores have a psi of {drift['predictions']['psi']:.3g}."
    guide = "A psi under 0.1 is calm, and one over 0.25 is a large move."
    output.show(arguments, drift, [f"{headline} {guide}", "", *output.table(drift["columns"], _FIELDS)])
