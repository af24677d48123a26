"""`riskmin train`."""

import argparse
import json
import math
from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context

from riskmin import flags, remote
from riskmin.client import Json, RiskminError
from service.schemas.spec import Spec


def add_flags(parser: argparse.ArgumentParser) -> None:
    remote.add_flags(parser)
    remote.add_upload_flags(parser)
    parser.add_argument("--json", action="store_true", help="Print the model as JSON.")
    flags.add(parser, "spec", Spec.model_json_schema(), skip=("dataset_id",))


def run(arguments: argparse.Namespace) -> None:
    spec = flags.given(arguments, "spec")
    goal = spec.get("epsilon", Spec.model_fields["epsilon"].default)
    digits = -math.log10(goal) if isinstance(goal, float) and 0 < goal < 1 else None

    with remote.session(arguments) as client:
        dataset = remote.upload(client, arguments)
        remote.warn(dataset["warnings"])
        families = client.request("GET", "/capabilities").get("families", [])  # an older server has none
        with remote.progress_bars() as bars:
            task = bars.add_task("Queued", total=digits and 1)

            def show(event: Json) -> None:
                bars.update(task, description=_caption(event), completed=_share_done(event, digits))

            try:
                model = client.train(show, dataset_id=dataset["id"], **spec).info
            except RiskminError as error:
                if error.status == 422:  # no job was made, and nobody has the dataset's id
                    client.request("DELETE", f"/datasets/{dataset['id']}")
                raise
    remote.warn(model["warnings"])
    print(
        json.dumps(model, indent=2)
        if arguments.json
        else "\n".join(map(remote.printable, _summary(model, families)))
    )


def _share_done(event: Json, digits: float | None) -> float:
    """How far ε has fallen from 1 towards its goal, which has `digits` decimal places, on a log scale.

    It stays below 1, because a full bar stops its clock and more fits may follow.
    """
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


def _summary(model: Json, families: list[Json]) -> Iterator[str]:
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
    out_of_bag = any(family["out_of_bag"] for family in families if family["name"] == spec["model"])
    if out_of_bag and not spec["validation"]:  # they are the same rows
        on_held = ""
    where = "out of bag" if out_of_bag else "in training"
    yield f"Error     {metrics['error_rate']:.2%} {where}{on_held}"
