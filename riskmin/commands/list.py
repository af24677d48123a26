"""`riskmin list`."""

import argparse
import sys
from itertools import islice

from riskmin import flags, output, remote
from riskmin.client import Json

_FIELDS = {
    "models": ("id", "name", "model", "dataset_name", "held_out_error", "created_at"),
    "jobs": ("id", "name", "status", "dataset_name", "model_id", "created_at"),
    "datasets": ("id", "name", "kind", "rows", "width", "created_at"),
    "aliases": ("name", "model_id"),
}
_FILTERS = {
    "name": tuple(_FIELDS),
    "search": tuple(_FIELDS),
    "status": ("jobs",),
    "dataset_id": ("models", "jobs"),
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=_FIELDS)
    parser.add_argument("--name", help="Only those whose name has this in it, in any letter case.")
    parser.add_argument("--search", help="Only those that have all these words, in a name, an id or a spec.")
    parser.add_argument("--status", help="Only the jobs with this status.")
    parser.add_argument("--dataset-id", help="Only the models or jobs of this dataset.")
    remote.add_flags(parser)
    output.add_flags(parser)
    flags.add_limit(parser, 100)


def run(arguments: argparse.Namespace) -> None:
    filters = {name: getattr(arguments, name) for name in _FILTERS}
    for name, kinds in _FILTERS.items():
        if filters[name] is not None and arguments.kind not in kinds:
            sys.exit(f"Error: --{name.replace('_', '-')} is for {' and '.join(kinds)}.")
    with remote.session(arguments) as client:
        pages = client.items(f"/{arguments.kind}", limit=min(arguments.limit, 1000), **filters)
        items = list(islice(pages, arguments.limit))
    output.show(arguments, items, output.table([_flat(item) for item in items], _FIELDS[arguments.kind]))


def _flat(item: Json) -> Json:
    return item.get("spec", {}) | item | {"held_out_error": (item.get("validation") or {}).get("error_rate")}
