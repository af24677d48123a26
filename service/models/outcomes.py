"""The ids and labels in a table of outcomes."""

from typing import Any

from riskmin.service.data.cells import tags
from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.listing import values_of
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput
from riskmin.service.models import ids
from riskmin.service.models.trained import TrainedModel

Outcomes = list[tuple[str | None, Any]]  # an id and its label

LONGEST_LABEL = 1000


def in_dataset(
    dataset: Dataset, trained: TrainedModel, keys: list[str | None], targets: list[str | None]
) -> Outcomes:
    """From the first of `keys` and of `targets` that it has. A row without a label is left out."""
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("wrong_kind", "dataset_id: outcomes are a table of ids and labels, not a matrix.")
    table = named_as(dataset, list(filter(None, keys + targets)))
    key, target, rows = _first(table, keys, "key"), _first(table, targets, "target"), slice(0, table.rows)
    found, column = ids.in_column(table, key, rows), table.column(target, "target")
    if table.missing_values == MISSING:  # only the default, so a class such as NA overrules it
        table = table.with_missing_values([each for each in MISSING if each not in trained.classes])
    is_text = trained.model.tags or (table.has_text(target) and isinstance(trained.classes[0], str))
    labels = table.text(target).to_pylist() if is_text else values_of(table, column, rows)
    return [(ids.as_id(id), label) for id, label in zip(found, labels, strict=True) if label is not None]


def _first(table: TableDataset, names: list[str | None], role: str) -> str:
    wanted = list(dict.fromkeys(filter(None, names)))
    for name in filter(table.find, wanted):
        return name
    raise InvalidInput(
        "unknown_column",
        f"The dataset has no column {' or '.join(map(show, wanted))}. Name one of "
        f"{show_all(table.cells.column_names)} as `{role}`.",
    )


def as_classes(outcomes: Outcomes, trained: TrainedModel) -> dict[str, Any]:
    """The last label of each id. Another spelling of a class becomes that class."""
    levels, known = Levels(trained.classes), dict[tuple[type, Label], Label]()

    def read(label: Label) -> Label:
        if (spelling := (type(label), label)) not in known:
            new = str(label) if type(label) is int and abs(label) >= EXACT_INTEGERS else label  # as in a file
            known[spelling] = new if (code := levels.meant(label)) is None else trained.classes[code]
        return known[spelling]

    def whole(id: str, label: Any) -> Any:
        if label is None:
            return None
        if not trained.model.tags:
            if isinstance(label, list) or not 0 < len(str(label).strip()) <= LONGEST_LABEL:
                advice = f"Give one class, of up to {LONGEST_LABEL} characters, or null"
                raise InvalidInput("bad_label", f"The label of {show(id)} is {show(label)}. {advice}.")
            return read(label)
        own = tags.split(label) if isinstance(label, str) else label
        if not isinstance(own, list) or any(len(tag) > LONGEST_LABEL for tag in own):
            advice = f"Give a list of tags, each of up to {LONGEST_LABEL} characters, or null"
            raise InvalidInput("bad_label", f"The label of {show(id)} is {show(label)}. {advice}.")
        return sorted({str(read(tag.strip())) for tag in own if tag.strip()})

    return {id: whole(id, label) for id, label in outcomes if id is not None}
