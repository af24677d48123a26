"""The commands that show, name and move a stored model."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace

from riskmin.client import Client
from riskmin.commands import flag, flags
from riskmin.commands.output import table, warn
from riskmin.commands.remote import JSON, MODEL, Result, command, limit, pinned
from riskmin.service.schemas.aliases import AliasRequest
from riskmin.wire import Json, url_path


@command(MODEL, JSON, limit(20))
def coefficients_command(arguments: Namespace) -> Result:
    weights = pinned(arguments).coefficients(arguments.limit)
    return weights, table(weights)


@command(MODEL, JSON)
def levels_command(arguments: Namespace) -> Result:
    columns = pinned(arguments).levels()
    rows = [{"column": each["column"], "level": level} for each in columns for level in each["levels"]]
    return columns, table(rows)


@command(MODEL, JSON)
def curves_command(arguments: Namespace) -> Result:
    curves = pinned(arguments).curves()
    thresholds, reliability = table(curves["thresholds"]), table(curves["reliability"])
    return curves, ["Thresholds", *thresholds, "", "Reliability", *reliability]


@command(
    MODEL,
    JSON,
    limit(20),
    flag("--worst", action="store_true", help="Put the likeliest wrong labels first."),
    flag("--csv", action="store_true", help="Write all the rows as CSV."),
)
def held_out_command(arguments: Namespace) -> Result | None:
    model = pinned(arguments)
    if not arguments.csv:
        rows = model.held_out(arguments.worst, arguments.limit)
        return rows, table(rows)
    path, query = url_path("models", model.id, "held_out"), {"worst": arguments.worst}
    with model.client.stream("GET", path, params=query, headers={"Accept": "text/csv"}) as reply:
        sys.stdout.buffer.writelines(reply.iter_bytes())
    return None


def _alias_flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("model_id", metavar="MODEL_ID", nargs="?", help="Left out, the history is shown.")
    what.add_argument("--rollback", action="store_true", help="Go back to the model before.")
    what.add_argument("--undo", metavar="MODEL_ID", help="Roll back only if it points to this model.")
    parser.add_argument(
        "--require-compatible",
        action=BooleanOptionalAction,
        default=True,
        help="Refuse a model that would misread the alias's callers.",
    )


@command(_alias_flags, JSON, flags.of("log", AliasRequest, skip=("model_id", "require_compatible")))
def alias_command(arguments: Namespace) -> Result:
    client, log = Client(arguments.url), flags.given(arguments, "log").get("log")
    if arguments.rollback or arguments.undo is not None:
        if log is not None:
            sys.exit("Error: a rollback leaves the log as it is. Change that with a command of its own.")
        alias = client.roll_back(arguments.name, arguments.undo)
    elif arguments.model_id is not None or log is not None:
        alias = client.set_alias(arguments.name, arguments.model_id, arguments.require_compatible, log)
    else:
        history = client.alias_history(arguments.name)
        return history, table([each | {"difference": _brief(each["difference"])} for each in history])
    warn(alias["warnings"])
    kept = f" It keeps a log for {alias['log']['days']} days." if alias.get("log") else ""
    if stopped := alias.get("stopped_log"):
        kept = f" Its log is stopped, and keeps each row so far for {stopped['days']} days."
    return alias, [f"{alias['name']} points to {alias['model_id']}.{kept}"]


def _brief(difference: Json | None) -> str | None:
    return f"{difference['metric']} {difference['value']:+.4g}" if difference else None


def _file(name: str) -> str:
    if not name.lower().endswith((".riskmin", ".onnx")):
        raise ArgumentTypeError("the name must end in .riskmin or .onnx, which picks the format")
    return name


@command(
    MODEL,
    flag("-o", "--output", metavar="FILE", required=True, type=_file, help="A .riskmin bundle, or .onnx."),
    flag(
        "--encoder",
        action="store_true",
        help="Put the model's encoder in the bundle, for use without a network.",
    ),
)
def export_command(arguments: Namespace) -> None:
    Client(arguments.url).model(arguments.model_id).export(arguments.output, encoder=arguments.encoder)


@command(
    flag("file", metavar="FILE", help="A .riskmin bundle."),
    flag("--name", help="Default: the name in the bundle."),
    JSON,
)
def import_command(arguments: Namespace) -> Result:
    model = Client(arguments.url).import_model(arguments.file, arguments.name).info
    return model, [f"Model     {model['id']}"]
