"""`riskmin train` and `riskmin predict`. Results go to standard output, and all else to standard error."""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import ROUND_FLOOR, Context
from pathlib import Path
from typing import Any, NoReturn

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from riskmin import flags
from riskmin.client import DEFAULT_URL, Client, Json, RiskminError
from service.schemas.datasets import Upload
from service.schemas.spec import Spec

_OF_TRAINING = ("no_labels", "constant_column", "id_column")  # warnings that mean nothing for a prediction


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def _parser(command: str, description: str, *positionals: str) -> _Parser:
    parser = _Parser(prog=f"riskmin {command}", description=description, allow_abbrev=False)
    for name in positionals:
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument(
        "--url", help=f"Default: RISKMIN_URL, else {DEFAULT_URL}. A key goes in RISKMIN_API_KEY."
    )
    flags.add(parser, "upload", Upload.model_json_schema(), skip=("file", "name"))
    return parser


@contextmanager
def _session(arguments: argparse.Namespace) -> Iterator[Client]:
    try:
        with Client(arguments.url) as client:
            yield client
    except RiskminError as error:
        sys.exit(_printable(f"Error: {error}"))
    except OSError as error:
        sys.exit(_printable(f"Error: {error.filename or 'output'}: {error.strerror}."))
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        sys.exit(130)


def _bars() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )


def _upload(client: Client, arguments: argparse.Namespace, **defaults: Any) -> Json:
    options = defaults | flags.given(arguments, "upload")
    with _bars() as bars, bars.open(Path(arguments.file), "rb", description="Uploading") as file:
        return client.upload(file, options.pop("labels", None), name=Path(arguments.file).name, **options)


def train(words: list[str]) -> None:
    parser = _parser(
        "train", "Upload a file, train on it, and describe the model. Ctrl-C cancels the job.", "file"
    )
    parser.add_argument("--json", action="store_true", help="Print the model as JSON.")
    flags.add(parser, "spec", Spec.model_json_schema(), skip=("dataset_id",))
    arguments = parser.parse_args(words)
    spec = flags.given(arguments, "spec")
    goal = spec.get("epsilon", Spec.model_fields["epsilon"].default)
    digits = -math.log10(goal) if isinstance(goal, float) and 0 < goal < 1 else None

    with _session(arguments) as client:
        dataset = _upload(client, arguments)
        _warn(dataset["warnings"])
        with _bars() as bars:
            task = bars.add_task("Queued", total=digits and 1)

            def show(event: Json) -> None:
                bars.update(task, description=_caption(event), completed=_share_done(event, digits))

            try:
                model = client.train(show, dataset_id=dataset["id"], **spec).info
            except RiskminError as error:
                if error.status == 422:  # no job was made, and nobody has the dataset's id
                    client.request("DELETE", f"/datasets/{dataset['id']}")
                raise
    _warn(model["warnings"])
    print(json.dumps(model, indent=2) if arguments.json else "\n".join(map(_printable, _summary(model))))


def _share_done(event: Json, digits: float | None) -> float:
    """Of the digits that ε must lose. Never all: a full bar stops its clock, and more fits may follow."""
    if digits is None or (reached := event["epsilon_reached"]) is None:
        return 0.0
    return min(-math.log10(min(reached, 1)) / digits if reached > 0 else 1, 0.999)


def _caption(event: Json) -> str:
    caption = f"{event['stage']:10}"
    if event["epsilon_reached"] is not None:
        caption += f"  ε {event['epsilon_reached']:.1e}"
    if event["error_rate"] is not None:
        caption += f"  error {event['error_rate']:.1%}"
    return caption


def _summary(model: Json) -> Iterator[str]:
    metrics, spec, held = model["metrics"], model["spec"], model["validation"]
    yield f"Model     {model['id']}"
    kind = [spec["model"], spec["loss"], spec["penalty"], model["lambda"] and f"lambda {model['lambda']:.3g}"]
    yield f"Kind      {', '.join(filter(None, kind))}"
    yield f"Solver    {model['solver']}, in {metrics['solve_seconds']:.2g} s. {model['solver_reason']}"
    if metrics["duality_gap"] is not None:
        # Rounded down, or the bound as printed could be false.
        least = float(Context(7, ROUND_FLOOR).create_decimal(metrics["objective"] - metrics["duality_gap"]))
        yield f"Proof     the objective is {metrics['objective']:.7g}, and none can be below {least:.7g}"
    on_held = f"; {held['error_rate']:.2%} on {held['rows']} held-out rows" if held else ""
    where = "out of bag" if spec["model"] == "forest" else "in training"
    yield f"Error     {metrics['error_rate']:.2%} {where}{on_held}"


def predict(words: list[str]) -> None:
    parser = _parser("predict", "Write a file's predictions as CSV, the label first.", "model_id", "file")
    parser.add_argument("--keep", type=lambda text: text.split(","), help="Columns to copy to the output.")
    parser.add_argument("--threshold", type=float)
    arguments = parser.parse_args(words)
    with _session(arguments) as client:
        model = client.model(arguments.model_id).info
        like = {}
        with suppress(RiskminError):  # a model outlives its dataset
            like = {"like": client.request("GET", f"/datasets/{model['dataset_id']}")["id"]}
        dataset = _upload(client, arguments, **like)
        _warn([each for each in dataset["warnings"] if each["code"] not in _OF_TRAINING])
        body = {
            "model_id": model["id"],
            "dataset_id": dataset["id"],
            "keep": arguments.keep,
            "threshold": arguments.threshold,
        }
        try:
            with client.stream("POST", "/predict", json=body, headers={"Accept": "text/csv"}) as reply:
                _warn(json.loads(reply.headers["riskmin-warnings"]))
                with suppress(BrokenPipeError):
                    sys.stdout.buffer.writelines(reply.iter_bytes())
        finally:
            client.request("DELETE", f"/datasets/{dataset['id']}")


def _warn(warnings: list[Json]) -> None:
    for warning in warnings:
        print(_printable(f"Warning: {warning['message']}"), file=sys.stderr)


def _printable(text: str) -> str:
    """A file's text must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
