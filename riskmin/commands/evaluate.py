"""`riskmin evaluate`."""

import argparse

from riskmin import flags, output, remote, summary
from service.schemas.models import EvaluateRequest


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    remote.add_upload_flags(parser)
    output.add_flags(parser)
    flags.add(parser, "request", EvaluateRequest.model_json_schema(), skip=("dataset_id",))


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        with remote.uploaded_for(model, arguments) as dataset:
            figures = model.evaluate(dataset, **flags.given(arguments, "request"))
        classes = model.info["classes"]
    remote.warn(figures["warnings"])
    lines = summary.beside_baseline(figures, classes, f"On {figures['rows']} rows")
    output.show(arguments, figures, [*lines, "", *summary.by_class(figures, classes)])
