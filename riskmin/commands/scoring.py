"""The commands that run a model on a file, on a server or from a bundle."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from riskmin.answering import Answering
from riskmin.client import Model
from riskmin.commands import effect_tables, flag, flags, loading_libraries, summary
from riskmin.commands.datasets import FILE, UPLOAD, upload
from riskmin.commands.output import table, warn
from riskmin.commands.remote import JSON, Result, command, names_bundle, pinned
from riskmin.pictures import names_pictures
from riskmin.service.schemas.effects import EffectsRequest
from riskmin.service.schemas.evaluation import EvaluateRequest
from riskmin.service.schemas.importances import ImportancesRequest
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.wire import Json, of_use

if TYPE_CHECKING:
    from riskmin.offline import OfflineModel

MODEL_OR_BUNDLE = flag(
    "model_id", metavar="MODEL_ID", help="Or an alias. Or a bundle's file, which needs no server."
)


@command(
    MODEL_OR_BUNDLE,
    FILE,
    UPLOAD,
    flag("--keep", type=lambda text: text.split(","), help="Columns to copy to the output."),
    flag("--threshold", type=float),
    flags.of("request", PredictRequest, skip=("model_id", "dataset_id", "instances", "keep", "threshold")),
)
def predict_command(arguments: Namespace) -> None:
    body = flags.given(arguments, "request") | {"keep": arguments.keep, "threshold": arguments.threshold}
    if arguments.keep is None and names_pictures(arguments.file):
        body["keep"] = ["file"]
    if names_bundle(arguments):
        body |= flags.given(arguments, "upload")
        for piece, warnings in _bundle(arguments).answers_as_csv(arguments.file, **body):
            warn(warnings)
            sys.stdout.buffer.write(piece)
        return
    with _uploaded(arguments) as (model, dataset):
        # By the name that was given, since an alias may keep a log.
        body |= {"model_id": arguments.model_id, "dataset_id": dataset["id"]}
        with model.client.stream("POST", "/predict", json=body, headers={"Accept": "text/csv"}) as reply:
            warn(json.loads(reply.headers["riskmin-warnings"]))
            with suppress(BrokenPipeError):
                sys.stdout.buffer.writelines(reply.iter_bytes())


@command(MODEL_OR_BUNDLE, FILE, UPLOAD, JSON, flags.of("request", EvaluateRequest))
def evaluate_command(arguments: Namespace) -> Result:
    figures, model = _examine(arguments, Answering.evaluate)
    warn(figures["warnings"])
    lines = [*summary.beside_baseline(figures, model["classes"], f"On {figures['rows']} rows")]
    if unlabelled := figures.get("unlabelled_rows"):
        lines.append(f"  {unlabelled} more rows have no label, and are left out.")
    by = flags.given(arguments, "request").get("by")
    groups = [] if by is None else ["", *summary.by_group(figures["groups"], by)]
    return figures, [*lines, "", *summary.by_class(figures, model["classes"]), *groups]


@command(MODEL_OR_BUNDLE, FILE, UPLOAD, JSON)
def drift_command(arguments: Namespace) -> Result:
    drift, _ = _examine(arguments, Answering.drift)
    warn(drift["warnings"])
    headline = f"On {drift['rows']} rows, the scores have a psi of {drift['predictions']['psi']:.3g}."
    guide = "A psi under 0.1 is calm, and one over 0.25 is a large move."
    columns = table(drift["columns"], ("column", "psi", "drifted", "missing", "training_missing", "unseen"))
    return drift, [f"{headline} {guide}", "", *columns]


@command(
    MODEL_OR_BUNDLE,
    flag(
        "file",
        metavar="FILE",
        nargs="?",
        help="With labels. Without a file, trees and additive models show their own ranking.",
    ),
    UPLOAD,
    JSON,
    flags.of("request", ImportancesRequest),
)
def importances_command(arguments: Namespace) -> Result:
    if arguments.file is None:
        ranked = pinned(arguments).importances()
    else:
        ranked, _ = _examine(arguments, Answering.importances)
    return ranked, table(ranked)


@command(
    MODEL_OR_BUNDLE,
    flag("file", metavar="FILE", nargs="?", help="Without one, a linear or additive model is shown whole."),
    UPLOAD,
    JSON,
    flags.of("request", EffectsRequest),
)
def effects_command(arguments: Namespace) -> Result:
    if arguments.file is None:
        reply = model_or_bundle(arguments).effects(**flags.given(arguments, "request"))
    else:
        reply, _ = _examine(arguments, Answering.effects)
        warn(reply["warnings"])
    return reply, effect_tables.lines(reply)


@command(
    MODEL_OR_BUNDLE,
    flag("file", metavar="FILE", nargs="?", help="With labels. It adds an evaluation."),
    flag("--by", metavar="COLUMN", help="One of the file's columns, whose values are subgroups."),
    flag("-o", "--output", metavar="FILE", required=True, help="Such as report.html."),
    UPLOAD,
)
def report_command(arguments: Namespace) -> None:
    write = partial(Answering.report, by=arguments.by, path=arguments.output)
    if arguments.file is None:
        write(model_or_bundle(arguments))
    else:
        _examine(arguments, write)


def _examine(arguments: Namespace, method: Callable[..., Any]) -> tuple[Any, Json]:
    """What one of `Answering`'s methods gives for the file, and the model's `info`."""
    fields = flags.given(arguments, "request")
    if names_bundle(arguments):
        bundle = _bundle(arguments)
        return method(bundle, arguments.file, **fields, **flags.given(arguments, "upload")), bundle.info
    with _uploaded(arguments) as (model, dataset):
        return method(model, dataset, **fields), model.info


def model_or_bundle(arguments: Namespace) -> Answering:
    return _bundle(arguments) if names_bundle(arguments) else pinned(arguments)


def _bundle(arguments: Namespace) -> "OfflineModel":
    with loading_libraries():
        from riskmin import offline

    return offline.load(arguments.model_id)


@contextmanager
def _uploaded(arguments: Namespace) -> Iterator[tuple[Model, Json]]:
    """The model, and the file as a dataset that is read like its training data and deleted afterwards."""
    model = pinned(arguments)
    dataset = upload(model.client, arguments, like=model.id)
    try:
        warn(of_use(dataset["warnings"]))
        yield model, dataset
    finally:
        model.client.delete_dataset(dataset["id"])
