"""The commands about an alias's log."""

from argparse import Namespace

from riskmin.client import Client
from riskmin.commands import flag, flags
from riskmin.commands.datasets import FILE, UPLOAD, upload
from riskmin.commands.output import table
from riskmin.commands.remote import JSON, Result, command, limit
from riskmin.service.schemas.log import OutcomesRequest

_ALIAS = flag("alias", metavar="ALIAS")


@command(
    _ALIAS,
    flag("--id", dest="ids", metavar="ID", nargs="+", action="extend", help="Only the rows with these ids."),
    flag("--erase", action="store_true", help="Erase the rows. Without --id, that is all of them."),
    JSON,
    limit(20),
)
def log_command(arguments: Namespace) -> Result | None:
    client = Client(arguments.url)
    if arguments.erase:
        client.erase_log(arguments.alias, arguments.ids)
        return None
    rows = client.logged_rows(arguments.alias, arguments.ids, arguments.limit)
    return rows, table(rows, ("id", "time", "model_id", "answer", "label", "instance"))


@command(_ALIAS, FILE, UPLOAD, JSON, flags.of("request", OutcomesRequest, skip=("outcomes", "dataset_id")))
def outcomes_command(arguments: Namespace) -> Result:
    client = Client(arguments.url)
    dataset = upload(client, arguments)
    try:
        counts = client.add_outcomes(arguments.alias, dataset, **flags.given(arguments, "request"))
    finally:
        client.delete_dataset(dataset["id"])
    return counts, [f"{counts['matched']} outcomes matched logged rows, and {counts['unmatched']} did not."]
