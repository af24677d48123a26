"""A model's report: one page for a reviewer, which holds all that it shows. `page.html` has its sentences."""

import json
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models import inspection
from riskmin.service.models.evaluation import evaluate
from riskmin.service.models.held_out import HeldOutRows
from riskmin.service.models.odds_ratios import odds_ratios
from riskmin.service.models.report import formats, plots
from riskmin.service.models.report.influence import influence
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.evaluation import Curves, EvaluateRequest, Evaluation
from riskmin.service.schemas.models import Model

if TYPE_CHECKING:
    from jinja2 import Template

Json = dict[str, Any]

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MOST_CLASSES, _MOST_IN_GRID, _MOST_MISTAKES, _MOST_ROWS = 20, 10, 10, 10


class Data(NamedTuple):
    dataset: Dataset
    record: Json  # the API's Dataset. From a file, only its `name` and `warnings`


def report(
    trained: TrainedModel,
    record: Json,
    training: Data | None,
    test: Data | None,
    by: str | None,
    held_out: Callable[[], HeldOutRows] | None,
) -> bytes:
    """`record` is the API's Model. `held_out` may refuse, and is None where there is no server."""
    if by is not None and test is None:
        raise InvalidInput(
            "invalid_request", "by: subgroups are of an evaluation. Give a dataset or a file with labels too."
        )
    model = Model.model_validate(record).model_dump(mode="json", by_alias=True)
    spec, tested, sampled = model["spec"], None, test or training
    if test:
        request = EvaluateRequest(dataset_id="", by=by)
        tested = Evaluation(**evaluate(trained, test.dataset, request)).model_dump(mode="json")
    types: dict[str, list[str]] = {}
    for each in model["inputs"]:
        types.setdefault(each.get("format") or each["type"], []).append(each["name"])
    odds = _unless_refused(lambda: odds_ratios(trained))
    page = _template().render(
        policy=POLICY,
        version=version("riskmin"),
        today=datetime.now(UTC).date(),
        model=model,
        spec=spec,
        is_claimed=held_out is None or model["imported_from"] is not None,
        has_probabilities=trained.model.has_probabilities,
        data=training and training.record,
        types=types,
        width=trained.preprocessor.source.columns,
        shares=sorted(
            zip(model["classes"], trained.target.shares or (), strict=False), key=lambda at: -at[1]
        ),
        left_out=_left_out(model),
        held=model["validation"] and _with_classes(model["validation"], model),
        test=test and test.record,
        tested=tested and _with_classes(tested, model),
        by=by,
        curves=trained.curves and _curves(Curves(**trained.curves)),
        influence=influence(trained, sampled and sampled.dataset, model, odds.get("items", ())),
        colours=plots.COLOURS,
        odds=odds,
        worst=held_out and _unless_refused(lambda: {"rows": held_out().listed(0, _MOST_ROWS, worst=True)}),
        leaderboard=inspection.leaderboard(trained),
        posted=_posted(spec),
    )
    return page.encode(errors="replace")


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader

    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True)
    environment.filters |= formats.FILTERS | {"quoted": shlex.quote}
    return environment.get_template("page.html")


def _unless_refused(part: Callable[[], Json]) -> Json:
    try:
        return part()
    except Conflict as error:
        return {"refusal": error.message}


def _left_out(model: Json) -> list[tuple[str, str]]:
    spec, validation = model["spec"], model["spec"]["validation"] or {}
    reasons = dict.fromkeys(spec["ignore"] or (), "The spec ignores it.") | {
        spec["weight"]: "It holds the rows' weights.",
        validation.get("group"): "It says which rows are held out together.",
        validation.get("time"): "It puts the rows in order of time.",
    }
    reasons |= {each["column"]: each["reason"] for each in model["left_out"]}
    inputs = {each["name"] for each in model["inputs"]}
    return [(name, why) for name, why in reasons.items() if name is not None and name not in inputs]


def _with_classes(figures: Json, model: Json) -> Json:
    """Of many classes, those with the lowest recall, and the commonest mistakes in place of the grid."""
    classes, confusion = model["classes"], np.array(figures["confusion"], np.int64, ndmin=2)
    rows = figures.get("support") or confusion.sum(axis=1).tolist()
    listed = list(zip(classes, rows, figures["precision"], figures["recall"], strict=False))
    if len(listed) > _MOST_CLASSES:
        listed = sorted((each for each in listed if each[1]), key=lambda each: (each[3] or 0, -each[1]))
    found: Json = {"by_class": listed[:_MOST_CLASSES], "has_all_classes": len(classes) <= _MOST_CLASSES}
    if figures["average_precision"] is not None and len(classes) == 2 and figures["rows"]:
        found["positive_share"] = (
            dict(zip(classes, rows, strict=False)).get(model["positive"], 0) / figures["rows"]
        )
    if len(classes) > _MOST_IN_GRID and confusion.shape == (len(classes), len(classes)):
        np.fill_diagonal(confusion, 0)
        cells = zip(
            *np.divmod(inspection.largest(confusion.ravel(), _MOST_MISTAKES), len(classes)), strict=True
        )
        found["mistakes"] = [
            (classes[true], classes[said], int(confusion[true, said])) for true, said in cells
        ]
    return figures | found


def _curves(curves: Curves) -> Json:
    found: Json = {"bins": curves.reliability}
    if bins := curves.reliability:
        x, y = [each.probability for each in bins], [each.observed for each in bins]
        found["reliability"] = plots.against_diagonal(x, y, "probability given", "share that came true", "o")
    if points := curves.thresholds:
        x, y = [each.false_positive_rate for each in points], [each.recall for each in points]
        found["roc"] = plots.against_diagonal([0, *x, 1], [0, *y, 1], "false positive rate", "recall")
    return found


def _posted(spec: Json) -> str:
    """In ASCII, so that no unseen character is copied into a terminal. Defaults may change, so they stay."""
    return json.dumps({name: value for name, value in spec.items() if value is not None})
