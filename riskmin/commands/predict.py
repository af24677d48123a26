"""`riskmin predict`."""

import argparse
import json
import sys
from contextlib import suppress

from riskmin import flags, remote
from service.schemas.models import PredictRequest


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_model_flags(parser)
    remote.add_upload_flags(parser)
    parser.add_argument("--keep", type=lambda text: text.split(","), help="Columns to copy to the output.")
    parser.add_argument("--threshold", type=float)
    parser.add_argument(
        "--explain-from",
        choices=("average", "zero"),
        default="average",
        help="Explain by column from the average training row (the default), or by feature from zero.",
    )
    own = ("model_id", "dataset_id", "instances", "keep", "threshold", "explain_from")
    flags.add(parser, "request", PredictRequest.model_json_schema(), skip=own)


def run(arguments: argparse.Namespace) -> None:
    body = flags.given(arguments, "request") | {"keep": arguments.keep, "threshold": arguments.threshold}
    if "explain" in body:
        body["explain_from"] = arguments.explain_from
    with remote.session(arguments) as client:
        model = remote.pinned(client, arguments)
        with remote.uploaded_for(model, arguments) as dataset:
            body |= {"model_id": model.id, "dataset_id": dataset["id"]}
            with client.stream("POST", "/predict", json=body, headers={"Accept": "text/csv"}) as reply:
                remote.warn(json.loads(reply.headers["riskmin-warnings"]))
                with suppress(BrokenPipeError):
                    sys.stdout.buffer.writelines(reply.iter_bytes())
