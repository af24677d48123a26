"""`riskmin alias`."""

import argparse

from riskmin import output, remote


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("model_id", metavar="MODEL_ID", nargs="?", help="Left out, the history is shown.")
    what.add_argument("--rollback", action="store_true", help="Go back to the model before.")
    what.add_argument("--undo", metavar="MODEL_ID", help="Roll back only if it points to this model.")
    parser.add_argument(
        "--require-compatible",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="Refuse a model that would misread the alias's callers.",
    )
    remote.add_flags(parser)
    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    with remote.session(arguments) as client:
        if arguments.rollback or arguments.undo is not None:
            alias = client.roll_back(arguments.name, arguments.undo)
        elif arguments.model_id is not None:
            alias = client.set_alias(arguments.name, arguments.model_id, arguments.require_compatible)
        else:
            history = client.alias_history(arguments.name)
            output.show(arguments, history, output.table(history))
            return
    remote.warn(alias["warnings"])
    output.show(arguments, alias, [f"{alias['name']} points to {alias['model_id']}."])
