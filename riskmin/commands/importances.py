"""`riskmin importances`."""

import argparse

from riskmin import flags, output, remote
from service.schemas.models import ImportancesRequest


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    remote.add_upload_flags(
        parser, nargs="?", help="With labels. Without a file, trees show what their splits gained."
    )
    output.add_flags(parser)
    flags.add(parser, "request", ImportancesRequest.model_json_schema(), skip=("dataset_id",))


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        if arguments.file is None:
            ranked = model.importances()
        else:
            with remote.uploaded_for(model, arguments) as dataset:
                ranked = model.importances(dataset, **flags.given(arguments, "request"))
    output.show(arguments, ranked, output.table(ranked))
