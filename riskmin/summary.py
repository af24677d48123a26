"""What `riskmin train` prints of a model."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context

from riskmin.client import Json

_MOST_TRIED = 20  # lines


def lines(model: Json, families: list[Json], leaderboard: list[Json]) -> Iterator[str]:
    yield from _overview(model, families)
    width = max([24, *(len(entry["candidate"]) for entry in leaderboard[:_MOST_TRIED])])
    header = f"{'log loss':>10}{'error':>9}{'AUC':>8}"
    if leaderboard:
        yield ""
        yield f"{'Tried':{width + 2}}{header}{'seconds':>9}{'weight':>8}"
        for entry in leaderboard[:_MOST_TRIED]:
            weight = f"{entry['weight']:.0%}" if entry["weight"] else ""
            name = f"  {entry['candidate']:{width}}"
            yield f"{name}{_figures(entry)}{entry['seconds']:9.1f}{weight:>8}".rstrip()
        if len(leaderboard) > _MOST_TRIED:
            yield f"  and {len(leaderboard) - _MOST_TRIED} more, at /models/{model['id']}/leaderboard"
    if (held := model["validation"]) and held.get("baseline_error_rate") is not None:
        baseline = {"log_loss": held["baseline_log_loss"], "error_rate": held["baseline_error_rate"]}
        title = f"On {held['rows']} held-out rows"
        yield ""
        yield f"{title:{width + 2}}{header}"
        yield f"  {'this model':{width}}{_figures(held)}".rstrip()
        yield f"  {'baseline: class shares':{width}}{_figures(baseline)}".rstrip()


def _figures(of: Json) -> str:
    cells = ("log_loss", 10, ".4f"), ("error_rate", 9, ".2%"), ("auc", 8, ".4f")
    return "".join(
        " " * width if of.get(name) is None else f"{of[name]:{width}{form}}" for name, width, form in cells
    )


def _overview(model: Json, families: list[Json]) -> Iterator[str]:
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
    if held and any(family.get("compares") for family in families if family["name"] == spec["model"]):
        return  # its figures are all of held-out rows, and follow
    if out_of_bag and not spec["validation"]:  # they are the same rows
        on_held = ""
    where = "out of bag" if out_of_bag else "in training"
    yield f"Error     {metrics['error_rate']:.2%} {where}{on_held}"
