"""`riskmin predict`."""

import argparse
import json
import sys
from contextlib import suppress

from riskmin import flags, models_and_files, remote
from riskmin.pictures import names_pictures
from riskmin.service.schemas.models import PredictRequest
from riskmin.wire import Json


def add_flags(parser: argparse.ArgumentParser) -> None:
    models_and_files.add_flags(parser)
    parser.add_argument("--keep", type=lambda text: text.split(","), help="Columns to copy to the output.")
    parser.add_argument("--threshold", type=float)
    own = ("model_id", "dataset_id", "instances", "keep", "threshold")
    flags.add(parser, "request", PredictRequest.model_json_schema(), skip=own)


def run(arguments: argparse.Namespace) -> None:
    body = flags.given(arguments, "request") | {"keep": arguments.keep, "threshold": arguments.threshold}
    if arguments.keep is None and names_pictures(arguments.file):
        body["keep"] = ["file"]
    (_from_bundle if remote.names_bundle(arguments) else _from_server)(arguments, body)


def _from_bundle(arguments: argparse.Namespace, body: Json) -> None:
    options = flags.given(arguments, "upload")
    with remote.brief_errors():
        for piece, warnings in models_and_files.load_bundle(arguments).answers_as_csv(
            arguments.file, **body, **options
        ):
            remote.warn(warnings)
            sys.stdout.buffer.write(piece)


def _from_server(arguments: argparse.Namespace, body: Json) -> None:
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        with remote.uploaded_for(model, arguments) as dataset:
            body |= {"model_id": model.id, "dataset_id": dataset["id"]}
            with client.stream("POST", "/predict", json=body, headers={"Accept": "text/csv"}) as reply:
                remote.warn(json.loads(reply.headers["riskmin-warnings"]))
                with suppress(BrokenPipeError):
                    sys.stdout.buffer.writelines(reply.iter_bytes())
