"""`riskmin train` and `riskmin retrain`, and how they show a job's progress."""

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from riskmin.client import Client
from riskmin.commands import comparisons, flag, flags, summary
from riskmin.commands.datasets import FILE, UPLOAD, progress_bars, upload
from riskmin.commands.output import printable, warn
from riskmin.commands.remote import JSON, Result, command, write
from riskmin.service.schemas.aliases import RetrainRequest
from riskmin.service.schemas.spec import Spec
from riskmin.wire import Json, RiskminError

_NEEDS_A_PERSON = 3  # as an exit status, 1 is a failure and 2 a wrong flag


@command(FILE, UPLOAD, JSON, flags.of("spec", Spec))
def train_command(arguments: Namespace) -> Result:
    client, spec = Client(arguments.url), flags.given(arguments, "spec")
    goal = spec.get("epsilon", Spec.model_fields["epsilon"].default)
    digits = -math.log10(goal) if isinstance(goal, float) and 0 < goal < 1 else None

    dataset = upload(client, arguments)
    warn(dataset["warnings"])
    families = {each["name"]: each for each in client.request("GET", "/capabilities")["families"]}
    with _progress(digits) as show:
        try:
            trained = client.train(show, dataset_id=dataset["id"], **spec)
        except RiskminError as error:
            if error.status == 422:  # no job was made, and nobody has the dataset's id
                client.delete_dataset(dataset["id"])
            raise
    model = trained.info
    warn(model["warnings"])
    leaderboard = trained.leaderboard() if model["candidates"] else []
    return model, summary.lines(model, families[model["spec"]["model"]], leaderboard)


@command(flag("name", metavar="ALIAS"), JSON, flags.of("request", RetrainRequest))
def retrain_command(arguments: Namespace) -> Result:
    client = Client(arguments.url)
    with _progress(None) as show:
        job = client.retrain(arguments.name, progress=show, **flags.given(arguments, "request"))
    warn(client.model(job["model_id"]).info["warnings"])
    why_not, lines = job["not_promoted"], [f"Model     {job['model_id']}"]
    if comparison := job["comparison"]:
        warn(comparison["warnings"])
        lines += comparisons.lines(comparison)
    lines.append(
        f"Kept      {why_not['message']}" if why_not else f"Promoted  {arguments.name} points to it."
    )
    if why_not and why_not["code"] not in ("not_better", "not_asked"):
        write((job, lines), arguments)
        sys.exit(_NEEDS_A_PERSON)
    return job, lines


@contextmanager
def _progress(digits: float | None) -> Iterator[Callable[[Json], None]]:
    with progress_bars() as bars:
        task = bars.add_task("Queued", total=digits and 1)

        def show(event: Json) -> None:
            bars.update(task, description=_caption(event), completed=_share_done(event, digits))
            if event["stage"] in ("tried", "dropped"):
                bars.console.out(printable(_outcome(event)), highlight=False)

        yield show


def _share_done(event: Json, digits: float | None) -> float:
    """How far ε has fallen from 1 towards its goal, which has `digits` decimal places, on a log scale.

    It stays below 1, because a full bar stops its clock and more fits may follow.
    """
    if event.get("total"):
        return min(event["done"] / event["total"], 0.999)
    if digits is None or (reached := event["epsilon_reached"]) is None:
        return 0.0
    return min(-math.log10(min(reached, 1)) / digits if reached > 0 else 1, 0.999)


def _outcome(event: Json) -> str:
    figures = [
        f"{name} {event[field]:{form}}"
        for name, field, form in [("log loss", "risk", ".4f"), ("error", "error_rate", ".2%")]
        if event[field] is not None
    ]
    outcome = ", ".join(figures) or event.get("reason") or "no held-out figures"
    return f"{event['stage'].capitalize()} {event['candidate']}: {outcome}"


def _caption(event: Json) -> str:
    caption = printable(f"{event.get('candidate') or event['stage']:10}")
    if event["epsilon_reached"] is not None:
        caption += f"  ε {event['epsilon_reached']:.1e}"
    if event["error_rate"] is not None:
        caption += f"  error {event['error_rate']:.1%}"
    return caption
