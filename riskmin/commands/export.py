"""`riskmin export`."""

import argparse

from riskmin import remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        type=_file,
        help="It ends in .riskmin for a bundle, or in .onnx.",
    )


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        client.model(arguments.model_id).export(arguments.output)


def _file(name: str) -> str:
    if not name.lower().endswith((".riskmin", ".onnx")):
        raise argparse.ArgumentTypeError("the name must end in .riskmin or .onnx, which picks the format")
    return name
