"""The commands that list and delete what a server stores."""

import sys
from argparse import Namespace
from itertools import islice

from riskmin.client import Client
from riskmin.commands import flag
from riskmin.commands.output import table
from riskmin.commands.remote import JSON, Result, command, limit
from riskmin.wire import Json, url_path

_FIELDS = {
    "models": ("id", "name", "model", "dataset_name", "held_out_error", "created_at"),
    "jobs": ("id", "name", "status", "dataset_name", "model_id", "alias", "promoted", "created_at"),
    "datasets": ("id", "name", "kind", "rows", "width", "created_at"),
    "aliases": ("name", "model_id"),
}
_FILTERS = {
    "name": tuple(_FIELDS),
    "search": tuple(_FIELDS),
    "status": ("jobs",),
    "dataset_id": ("models", "jobs"),
    "alias": ("jobs",),
}


@command(
    flag("kind", choices=_FIELDS),
    flag("--name", help="Only those whose name has this in it, in any letter case."),
    flag("--search", help="Only those that have all these words, in a name, an id or a spec."),
    flag("--status", help="Only the jobs with this status."),
    flag("--dataset-id", help="Only the models or jobs of this dataset."),
    flag("--alias", help="Only the jobs that retrain this alias."),
    JSON,
    limit(100),
)
def list_command(arguments: Namespace) -> Result:
    filters = {name: getattr(arguments, name) for name in _FILTERS}
    for name, kinds in _FILTERS.items():
        if filters[name] is not None and arguments.kind not in kinds:
            sys.exit(f"Error: --{name.replace('_', '-')} is for {' and '.join(kinds)}.")
    items = Client(arguments.url).items(f"/{arguments.kind}", limit=min(arguments.limit, 1000), **filters)
    shown = list(islice(items, arguments.limit))
    return shown, table([_flat(item) for item in shown], _FIELDS[arguments.kind])


@command(
    flag("kind", choices=("model", "job", "dataset", "alias")),
    flag("ids", metavar="ID", nargs="+", help="For an alias, its name. Its model stays."),
)
def delete_command(arguments: Namespace) -> None:
    client, kinds = Client(arguments.url), "aliases" if arguments.kind == "alias" else f"{arguments.kind}s"
    for id in arguments.ids:
        client.request("DELETE", url_path(kinds, id))


def _flat(item: Json) -> Json:
    return item.get("spec", {}) | item | {"held_out_error": (item.get("validation") or {}).get("error_rate")}
