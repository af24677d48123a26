"""`riskmin retype`."""

import argparse

from riskmin import flags, output, remote
from riskmin.service.schemas.datasets import Upload


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset_id", metavar="DATASET_ID")
    remote.add_flags(parser)
    output.add_flags(parser)
    others = set(Upload.model_fields) - {"name", "types", "missing_values"}
    flags.add(parser, "upload", Upload.model_json_schema(), skip=others)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        dataset = client.retype(arguments.dataset_id, **flags.given(arguments, "upload"))
    remote.warn(dataset["warnings"])
    output.show(
        arguments,
        dataset,
        [
            f"Dataset   {dataset['id']}",
            "",
            *output.table(dataset["columns"], ("name", "type", "format", "missing")),
        ],
    )
