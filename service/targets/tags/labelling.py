"""The tags in a table's target column."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from riskmin.service.data.cells import tags
from riskmin.service.data.cells.levels import Label, Levels, alike, composed
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_SAMPLE = 1000  # rows


def read(
    table: TableDataset, column: str, limits: Limits, known: Collection[Label] = ()
) -> tuple[list[Label], np.ndarray]:
    """The sorted tags, and rows x tags. A `known` tag such as NA is not missing."""
    name = table.column(column, "target").name
    return table.kept(("tags", name, limits, *known), lambda: _read(table, name, limits, known))


def coded(table: TableDataset, name: str, known: Collection[Label]) -> tuple[list[str | None], np.ndarray]:
    """An empty cell has no tags, and is not missing."""
    missing = [each for each in table.missing_values if each and each not in known]
    return table.with_missing_values(missing).coded(name)


def _read(
    table: TableDataset, name: str, limits: Limits, known: Collection[Label]
) -> tuple[list[Label], np.ndarray]:
    cells, places = coded(table, name, known)
    holders: dict[str, list[int]] = {}  # by tag: positions among the distinct cells
    for at, cell in enumerate(cells):
        if cell is None:
            rows = places == at
            raise InvalidInput(
                "missing_label",
                f"{table.place(int(rows.argmax()))}: the target {show(name)} is missing ({rows.sum()} of "
                f"{table.rows} rows). For a row with no tags, give an empty list, or an empty cell in a "
                "column that `types` makes tags. Remove a row whose tags are not known.",
            )
        if (own := tags.split(cell)) is None:
            place = table.places(name)(int((places == at).argmax()))
            raise InvalidInput("bad_tags", f"{place}: {show(cell)} is not a list of strings.")
        for tag in filter(None, map(str.strip, own)):
            holders.setdefault(composed(tag), []).append(at)
        # A row will have a score of 8 bytes for each.
        if len(holders) > (most := min(limits.classes, limits.job_bytes // (8 * table.rows))):
            raise InvalidInput(
                "too_many_classes",
                f"target: there are over {most} different tags, the limit for {table.rows} rows. Remove or "
                "merge the rarest.",
            )
    found, of_cells = sorted(holders), np.zeros((len(cells), len(holders)), bool)
    for code, tag in enumerate(found):
        of_cells[holders[tag], code] = True
    return list(found), of_cells[places]


def matched(
    dataset: Dataset, column: str | None, classes: list[Label], mapping: Mapping[str, Label]
) -> tuple[np.ndarray, list[Label], np.ndarray]:
    """Rows x `classes`; the dataset's other tags; and rows x those."""
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("wrong_kind", "The model was trained on a table, and this dataset is a matrix.")
    found, own = read(dataset, column or "", Limits(classes=Limits.classes + len(classes)), classes)
    keys, replacements, known = Levels(list(mapping)), list(mapping.values()), Levels(classes)
    labels, others = np.zeros((dataset.rows, len(classes)), bool), []
    for at, tag in enumerate(found):
        if (code := known.find(tag if (key := keys.find(tag)) is None else replacements[key])) is None:
            others.append(at)
        else:
            labels[:, code] |= own[:, at]
    return labels, [found[at] for at in others], own[:, others]


def warnings(classes: list[Label], labels: np.ndarray) -> Iterator[Notice]:
    if similar := alike(classes):
        yield Notice(
            "similar_labels",
            f"These tags differ only in letter case, width, spacing or a full stop: {show_all(similar)}. To "
            "merge them, spell them alike in the file.",
        )
    if (lists := [tag for tag in classes if {*str(tag)} & {*",;"}]) and labels.sum(axis=1).max() == 1:
        message = f"Each of {show_all(lists)} was read as one tag. Between several, write |."
        yield Notice("tags_not_split", message)


def advice(dataset: TableDataset, column: str) -> str | None:
    """For a target that is not typed as tags, if its cells combine the same few in several ways."""
    step = 1 + dataset.rows // _SAMPLE
    cells = dataset.text(column, np.arange(0, dataset.rows, step)).unique().drop_null().to_pylist()
    lists = {cell: set(tags.split(cell) or ()) for cell in sorted(cells)}
    several = [cell for cell, own in lists.items() if len(own) > 1]
    if not several or sum(map(len, lists.values())) == len(set().union(*lists.values())):
        return None
    return (
        f"The target has cells such as {show(several[0])}, and each distinct cell is one class. If they are "
        f'tags, change the type of the column to tags (`types` {{{show(column)}: "tags"}}).'
    )
