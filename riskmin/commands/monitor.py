"""`riskmin monitor`."""

import sys
from argparse import Namespace

from riskmin.client import Client
from riskmin.commands import flag
from riskmin.commands.output import cell, table, warn
from riskmin.commands.remote import JSON, command, limit, write
from riskmin.wire import Json

_ALARM = 3  # 1 is an error, and 2 a wrong flag


@command(
    flag("name", metavar="ALIAS", help="It must keep a log."),
    flag("--period", choices=("hour", "day", "week", "month"), default="day", help="In UTC. Default: day."),
    flag("--model-id", help="Only the rows that this model answered."),
    limit(14),
    flag(
        "--fail-on-alarm",
        action="store_true",
        help=f"Exit with status {_ALARM} if a period that is shown has drifted columns, or is worse.",
    ),
    JSON,
)
def monitor_command(arguments: Namespace) -> None:
    client = Client(arguments.url)
    periods = client.monitor(arguments.name, arguments.period, arguments.limit, arguments.model_id)
    notices = (notice for each in periods for notice in (each["evaluation"] or {}).get("warnings", ()))
    warn(list({notice["message"]: notice for notice in notices}.values()))
    write((periods, table(list(map(_line, periods)))), arguments)
    if arguments.fail_on_alarm and any(each["drifted"] or each["worse"] for each in periods):
        sys.exit(_ALARM)


def _line(period: Json) -> Json:
    figures = period["evaluation"] or {}
    return {
        "start": period["start"][:16].replace("T", " "),
        "rows": period["rows"],
        "labelled": period["labelled"],
        "error_rate": figures.get("error_rate"),
        "interval": " to ".join(map(cell, figures.get("error_interval", ()))) or None,
        "worse": "yes" if period["worse"] else None,
        "models": ", ".join(period["model_ids"]),
        "drifted": ", ".join(map(str, period["drifted"])) or None,
    }
