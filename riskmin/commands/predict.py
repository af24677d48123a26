"""`riskmin predict`."""

import argparse
import json
import sys
from contextlib import suppress

from riskmin import remote

_OF_TRAINING = ("no_labels", "constant_column", "id_column")  # warnings that mean nothing for a prediction


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model_id", metavar="MODEL_ID")
    remote.add_flags(parser)
    remote.add_upload_flags(parser)
    parser.add_argument("--keep", type=lambda text: text.split(","), help="Columns to copy to the output.")
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--explain", type=int, metavar="K", help="Add each row's K largest contributions.")


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        model = client.model(arguments.model_id).info
        dataset = remote.upload(client, arguments, like=model["id"])
        remote.warn([each for each in dataset["warnings"] if each["code"] not in _OF_TRAINING])
        body = {
            "model_id": model["id"],
            "dataset_id": dataset["id"],
            "keep": arguments.keep,
            "threshold": arguments.threshold,
            "explain": arguments.explain,
        }
        try:
            with client.stream("POST", "/predict", json=body, headers={"Accept": "text/csv"}) as reply:
                remote.warn(json.loads(reply.headers["riskmin-warnings"]))
                with suppress(BrokenPipeError):
                    sys.stdout.buffer.writelines(reply.iter_bytes())
        finally:
            client.request("DELETE", f"/datasets/{dataset['id']}")
