"""`riskmin train`, and how it shows a job's progress."""

import math
from argparse import Namespace

from riskmin.client import Client
from riskmin.commands import flags, summary
from riskmin.commands.datasets import FILE, UPLOAD, progress_bars, upload
from riskmin.commands.output import printable, warn
from riskmin.commands.remote import JSON, Result, command
from riskmin.service.schemas.spec import Spec
from riskmin.wire import Json, RiskminError


@command(FILE, UPLOAD, JSON, flags.of("spec", Spec))
def train_command(arguments: Namespace) -> Result:
    client, spec = Client(arguments.url), flags.given(arguments, "spec")
    goal = spec.get("epsilon", Spec.model_fields["epsilon"].default)
    digits = -math.log10(goal) if isinstance(goal, float) and 0 < goal < 1 else None

    dataset = upload(client, arguments)
    warn(dataset["warnings"])
    families = {each["name"]: each for each in client.request("GET", "/capabilities")["families"]}
    with progress_bars() as bars:
        task = bars.add_task("Queued", total=digits and 1)

        def show(event: Json) -> None:
            bars.update(task, description=_caption(event), completed=_share_done(event, digits))
            if event["stage"] == "tried":
                bars.console.out(printable(_outcome(event)), highlight=False)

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
    return f"Tried {event['candidate']}: {', '.join(figures) or 'no held-out figures'}"


def _caption(event: Json) -> str:
    caption = printable(f"{event.get('candidate') or event['stage']:10}")
    if event["epsilon_reached"] is not None:
        caption += f"  ε {event['epsilon_reached']:.1e}"
    if event["error_rate"] is not None:
        caption += f"  error {event['error_rate']:.1%}"
    return caption
