"""`riskmin evaluate`."""

import argparse

from riskmin import flags, models_and_files, output, remote, summary
from riskmin.answering import Answering
from riskmin.service.schemas.models import EvaluateRequest


def add_flags(parser: argparse.ArgumentParser) -> None:
    models_and_files.add_flags(parser)
    output.add_flags(parser)
    flags.add(parser, "request", EvaluateRequest.model_json_schema(), skip=("dataset_id",))


def run(arguments: argparse.Namespace) -> None:
    figures, model = models_and_files.examine(arguments, Answering.evaluate)
    classes = model["classes"]
    remote.warn(figures["warnings"])
    lines = summary.beside_baseline(figures, classes, f"On {figures['rows']} rows")
    output.show(arguments, figures, [*lines, "", *summary.by_class(figures, classes)])
