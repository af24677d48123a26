"""`riskmin importances`."""

import argparse

from riskmin import flags, models_and_files, output, remote
from riskmin.answering import Answering
from riskmin.service.schemas.models import ImportancesRequest


def add_flags(parser: argparse.ArgumentParser) -> None:
    models_and_files.add_flags(
        parser, nargs="?", help="With labels. Without a file, trees show what their splits gained."
    )
    output.add_flags(parser)
    flags.add(parser, "request", ImportancesRequest.model_json_schema(), skip=("dataset_id",))


def run(arguments: argparse.Namespace) -> None:
    if arguments.file is None:
        with remote.session(arguments) as client:
            ranked = remote.pinned(client, arguments).importances()
    else:
        ranked, _ = models_and_files.examine(arguments, Answering.importances)
    output.show(arguments, ranked, output.table(ranked))
