"""What the commands print of a model and its figures."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context
from typing import Any

from riskmin.commands import flags, output
from riskmin.service.schemas.spec import Spec
from riskmin.wire import Json

_MOST_TRIED, _MOST_CLASSES = 20, 20  # lines
_NAME_WIDTH = 24
_HEADER = f"{'log loss':>10}{'error':>9}{'AUC':>8}"
_OF_GROUPS = (
    ("answered", "coverage", ".1%"),
    ("error", "error_rate", ".1%"),
    ("95% interval", "error_interval", ".1%"),
    ("log loss", "log_loss", ".3f"),
    ("AUC", "auc", ".3f"),
    ("95% interval", "auc_interval", ".3f"),
    ("micro F1", "micro_f1", ".3f"),
    ("positive rate", "positive_rate", ".1%"),
    ("false positive rate", "false_positive_rate", ".1%"),
)


def lines(model: Json, family: Json, leaderboard: list[Json]) -> Iterator[str]:
    yield from _overview(model, family)
    # The last release's server sends no `split`, `left_out` or `stopped`.
    if (split := model.get("split")) and split["by"] != "rows":
        yield f"Split     by {split['by']}. {split['reason']}"
    for each in model.get("left_out", ()):
        yield f"Left out  {output.cell(each['column'])}. {each['reason']}"
    if model["threshold"] is not None:
        answer = "each tag" if model.get("tags") else output.cell(model["positive"])
        yield f"Answers   {answer} above {model['threshold']:.4g}"
    if own := model.get("guarantee"):
        yield f"Promise   {own['statement']} It rests on {own['rows']} cases that were set aside."
        if own["answered"] is not None:
            yield f"          It answers {own['answered']:.1%} of rows. The other figures here are of all."
        if own["set_size"] is not None:
            yield f"          A set has {own['set_size']:.3g} classes on average."
        yield f"Assumes   {own['assumes']}"
    width = max([_NAME_WIDTH, *(len(entry["candidate"]) for entry in leaderboard[:_MOST_TRIED])])
    if leaderboard:
        yield ""
        yield f"{'Tried':{width + 2}}{_HEADER}{'seconds':>9}{'weight':>8}"
        for entry in leaderboard[:_MOST_TRIED]:
            weight = f"{entry['weight']:.0%}" if entry["weight"] else ""
            name = f"  {entry['candidate']:{width}}"
            figures = f"{_figures(entry)}{entry['seconds']:9.1f}{weight:>8}".rstrip()
            yield f"{name}  {entry['stopped']}" if entry.get("stopped") else f"{name}{figures}"
        if len(leaderboard) > _MOST_TRIED:
            yield f"  and {len(leaderboard) - _MOST_TRIED} more, at /models/{model['id']}/leaderboard"
    if simple := model.get("simple_model"):
        verdict = "is as good, within sampling error" if simple["ties"] else "may be as good"
        yield ""
        yield f"Simpler   {simple['candidate']} {verdict}, and has a proof. Train it with these flags:"
        yield f"          {flags.written(Spec.model_validate(simple['spec']))}"
    if (held := model["validation"]) and held["baseline_error_rate"] is not None:
        yield ""
        yield from beside_baseline(held, model["classes"], f"On {held['rows']} held-out rows", width)
        if model["threshold"] is not None or held["cost"] is not None:
            yield ""
            yield from by_class(held, model["classes"])


def beside_baseline(figures: Json, classes: list[Any], title: str, width: int = _NAME_WIDTH) -> Iterator[str]:
    """Of an Evaluation."""
    baseline = {"log_loss": figures["baseline_log_loss"], "error_rate": figures["baseline_error_rate"]}
    baseline["auc"] = None if figures["auc"] is None else 0.5
    header, own, of_constant = "", "", ""
    if "micro_f1" in figures:
        header, of_constant = f"{'micro F1':>10}{'macro F1':>10}", f"{figures['baseline_micro_f1']:10.4f}"
        own = f"{figures['micro_f1']:10.4f}{figures['macro_f1']:10.4f}"
    elif figures["average_precision"] is not None:
        share = sum(figures["confusion"][classes.index(figures["positive"])]) / figures["rows"]
        header = f"  average precision ({output.cell(figures['positive'])})"
        own, of_constant = (f"{each:19.4f}" for each in (figures["average_precision"], share))
    yield f"{title:{width + 2}}{_HEADER}{header}"
    yield f"  {'this model':{width}}{_figures(figures)}{own}".rstrip()
    yield f"  {'baseline: class shares':{width}}{_figures(baseline)}{of_constant}".rstrip()
    if interval := figures["error_interval"]:
        named = ("a log loss", figures.get("log_loss_interval")), ("an AUC", figures.get("auc_interval"))
        others = "".join(f", {name} of {_range(ends, '.3f')}" for name, ends in named if ends)
        yield f"  On new rows, expect an error of {_range(interval, '.1%')}{others}."
    if "support" in figures:
        yield "  A row is an error unless all its tags are exactly right."


def by_class(figures: Json, classes: list[Any]) -> Iterator[str]:
    """Of an Evaluation: the classes with most rows, and what the answers cost and cover."""
    noun, rows = (
        ("tag", figures["support"]) if "support" in figures else ("class", map(sum, figures["confusion"]))
    )
    columns = zip(classes, rows, figures["precision"], figures["recall"], strict=True)
    shown = sorted(columns, key=lambda each: -each[1])[:_MOST_CLASSES]
    yield from output.aligned([(noun, "rows", "precision", "recall"), *shown])
    if len(classes) > len(shown):
        yield f"and {len(classes) - len(shown)} more, with --json"
    if (balanced := figures.get("balanced_accuracy")) is not None:
        yield f"The balanced accuracy is {balanced:.2%}, and the macro F1 {figures['macro_f1']:.4f}."
    if figures["cost"] is not None:
        baseline = figures.get("baseline_cost")
        beside = "" if baseline is None else f", and always giving the same one {baseline:.4g}"
        yield f"An answer costs {figures['cost']:.4g} on average{beside}."
    if figures["coverage"] < 1:
        yield f"These are the {figures['coverage']:.1%} of the rows that were answered."
    if "set_size" in figures:
        share, size = figures["set_coverage"], figures["set_size"]
        yield f"{share:.1%} of the sets hold the true class. Their mean size is {size:.3g}."


def by_group(groups: list[Json], by: str) -> Iterator[str]:
    """Of an Evaluation. A figure that no group has is left out."""
    values = ("(missing)" if each["value"] is None else each["value"] for each in groups)
    table = [[by, *values], ["rows", *(each["rows"] for each in groups)]]
    for title, name, form in _OF_GROUPS:
        cells = [each.get(name) for each in groups]
        if any(cell is not None and (name, cell) != ("coverage", 1) for cell in cells):
            spell = _range if name.endswith("_interval") else format
            table.append([title, *("" if cell is None else spell(cell, form) for cell in cells)])
    return output.aligned(list(zip(*table, strict=True)))


def _range(ends: list[float], form: str) -> str:
    return f"{ends[0]:{form}} to {ends[1]:{form}}"


def _figures(of: Json) -> str:
    cells = ("log_loss", 10, ".4f"), ("error_rate", 9, ".2%"), ("auc", 8, ".4f")
    return "".join(
        " " * width if of.get(name) is None else f"{of[name]:{width}{form}}" for name, width, form in cells
    )


def _overview(model: Json, family: Json) -> Iterator[str]:
    metrics, spec, held = model["metrics"], model["spec"], model["validation"]
    yield f"Model     {model['id']}"
    kind = [spec["model"], spec["loss"], spec["penalty"], model["lambda"] and f"lambda {model['lambda']:.3g}"]
    yield f"Kind      {', '.join(filter(None, kind))}"
    yield f"Solver    {model['solver']}, in {metrics['solve_seconds']:.2g} s. {model['solver_reason']}"
    if cluster := model["cluster"]:
        yield f"Cluster   {cluster['shards']} shards on {cluster['workers']} workers"
    if metrics["duality_gap"] is not None:
        # Rounded down, or the bound as printed could be false.
        least = float(Context(7, ROUND_FLOOR).create_decimal(metrics["objective"] - metrics["duality_gap"]))
        yield f"Proof     the objective is {metrics['objective']:.7g}, and none can be below {least:.7g}"
    on_held = f"; {held['error_rate']:.2%} on {held['rows']} held-out rows" if held else ""
    if held and family["compares"]:
        return  # its figures are all of held-out rows, and follow
    if family["out_of_bag"] and not any(
        map((spec["validation"] or {}).get, ("folds", "fraction", "dataset_id"))
    ):
        on_held = ""  # they are the same rows
    if model["threshold"] is not None or spec.get("costs"):  # the held-out figures are of other answers
        on_held = ", without the threshold" if model.get("tags") else ", for the likeliest class"
    where = "out of bag" if family["out_of_bag"] else "in training"
    yield f"Error     {metrics['error_rate']:.2%} {where}{on_held}"
