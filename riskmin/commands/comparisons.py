"""The command that compares models, and how a Comparison is printed."""

from argparse import Namespace
from collections.abc import Iterator

from riskmin.client import Client
from riskmin.commands import flag, flags
from riskmin.commands.datasets import FILE, UPLOAD, upload
from riskmin.commands.output import aligned, warn
from riskmin.commands.remote import JSON, Result, command
from riskmin.service.schemas.comparisons import ComparisonRequest
from riskmin.wire import Json, of_use


@command(
    flag("first", metavar="MODEL_ID", help="Or an alias."),
    flag("others", metavar="MODEL_ID", nargs="+", help="Each is compared with the first."),
    FILE,
    UPLOAD,
    JSON,
    flags.of("request", ComparisonRequest, skip=("model_ids", "dataset_id")),
)
def compare_command(arguments: Namespace) -> Result:
    client = Client(arguments.url)
    dataset = upload(client, arguments, like=arguments.first)
    try:
        warn(of_use(dataset["warnings"]))
        reply = client.compare(
            [arguments.first, *arguments.others], dataset, **flags.given(arguments, "request")
        )
    finally:
        client.delete_dataset(dataset["id"])
    warn(reply["warnings"])
    return reply, lines(reply)


def lines(comparison: Json) -> Iterator[str]:
    seen, unlabelled = comparison["seen_rows"], comparison["unlabelled_rows"]
    left_out = [f"{seen} that a model saw"] * bool(seen) + [f"{unlabelled} with no label"] * bool(unlabelled)
    yield f"On {comparison['rows']} rows" + f", leaving out {' and '.join(left_out)}" * bool(left_out)
    metric = comparison["models"][0]["difference"]["metric"]
    table = [["model", metric, "difference", "95% interval", "verdict"]]
    for at, each in enumerate(comparison["models"]):
        value, (low, high) = each["difference"]["value"], each["difference"]["interval"]
        judged = [f"{value:+.3g}", f"{low:+.3g} to {high:+.3g}", each["verdict"]] if at else [""] * 3
        table.append([each["model_id"], (each["evaluation"] or {}).get(metric), *judged])
    yield from aligned(table)
