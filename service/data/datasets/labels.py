"""The labels in a dataset's target column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.levels import BOOLEANS, Label, Levels, composed, without_twins
from riskmin.service.data.cells.missing import MISSING, is_placeholder
from riskmin.service.data.cells.numbers import EXACT_INTEGERS, parse_numbers
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.formats.pieces import STRING
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput

Labels = tuple[list[Label], np.ndarray]  # the sorted distinct labels, and each row's position among them

_AMOUNTS = ("none", "nil")  # missing in a number column, but a fair label beside 1, 2 and 3


def distinct_labels(dataset: Dataset, target: str | None) -> Labels:
    """The labels to train on, in the type that they came in."""
    if isinstance(dataset, MatrixDataset):
        if dataset.labels is None:
            raise InvalidInput("no_labels", "The matrix has no labels. Upload it again with a `labels` file.")
        labelled = dataset.labelled  # another row has no weight, so any class will do for it
        classes, labels = _distinct(np.where(labelled, dataset.labels, dataset.labels[labelled.argmax()]))
        return _without_twins(classes, labels) if dataset.rules.composes else (classes, labels)
    if target is None:
        names = show_all(dataset.cells.column_names)
        raise InvalidInput("no_target", f"target: name the label column of this table. It has {names}.")
    column = dataset.column(target, "target")
    if _holds_numbers(dataset, column):
        numbers = dataset.parsed[column.name].chunk(0).to_numpy()
        _refuse_missing(dataset, target, np.isnan(numbers))
        if np.abs(numbers).max() < EXACT_INTEGERS:
            return _distinct(numbers)
    spellings, labels = _spelled(dataset, target)
    may_be_booleans = column.type == "boolean" or dataset.stated.get(column.name) not in (STRING, "category")
    if may_be_booleans and all(label.lower() in BOOLEANS for label in spellings):
        return _distinct(np.array([BOOLEANS[label.lower()] for label in spellings])[labels])
    return _without_twins(list(spellings), labels) if dataset.rules.composes else (list(spellings), labels)


def counted_labels(dataset: Dataset, target: str | None, limits: Limits) -> list[tuple[Label, int]]:
    """Each of `distinct_labels`, and its number of rows. Rows without a label are passed over."""
    if isinstance(dataset, MatrixDataset):
        if dataset.labels is None:
            return []
        classes, labels = distinct_labels(dataset, None)
        labels = labels[dataset.labelled]
    else:
        if target is not None and not (dataset := _labelled_cells(dataset, target)).rows:
            return []
        classes, labels = distinct_labels(dataset, target)
    check_count(classes, limits.classes)
    return list(zip(classes, np.bincount(labels, minlength=len(classes)).tolist(), strict=True))


def _labelled_cells(table: TableDataset, target: str) -> TableDataset:
    """Taking rows copies them, so the other columns are left behind."""
    column = table.column(target, "target")
    if column.type == "vector":
        raise InvalidInput("bad_type", f"target: column {show(target)} holds vectors, and no labels.")
    if (known := has_label(table, target)).all():
        return table
    cells, parsed = (
        each.select({column.name} & {*each.column_names}) for each in (table.cells, table.parsed)
    )
    return replace(table, columns=[column], cells=cells, parsed=parsed).of_rows(np.flatnonzero(known))


def check_count(labels: Sequence[Label], most: int) -> None:
    if len(labels) > most:
        message = f"target: there are {len(labels)} different labels, and the limit is {most} classes."
        raise InvalidInput("too_many_classes", message)


def refuse_measurement(dataset: Dataset, target: str | None) -> None:
    """For a target that is to be trained on."""
    if isinstance(dataset, MatrixDataset):
        if dataset.labels is None or dataset.labels.dtype.kind != "f":
            return
        numbers, subject = dataset.labels[dataset.labelled], "The labels hold"
        advice = "upload them as whole numbers or as words"
    elif target is not None and dataset.column(target, "target").type == "number":
        numbers, subject = dataset.numbers(target), f"target: column {show(target)} holds"
        advice = "change the column's type to category (`types`)"
    else:
        return
    if len(fractions := numbers[numbers % 1 > 0]):
        raise InvalidInput(
            "fractional_target",
            f"{subject} fractions, such as {fractions[0]:g}. riskmin trains classifiers, and does not "
            f"predict amounts. If each value is a class, {advice}.",
        )


def labels_to_match(dataset: Dataset, target: str | None, classes: Levels) -> Labels:
    """The labels of other rows, read so that they can be found among a model's `classes`."""
    if isinstance(dataset, MatrixDataset) or target is None:
        return distinct_labels(dataset, target)
    dataset.column(target, "target")
    dataset = _sparing(dataset, classes.values)
    if not dataset.has_text(target) and classes.need_spelling:
        raise spelling_lost(target)
    if _is_spelled(dataset, target, classes.values):
        spellings, labels = _spelled(dataset, target)
        return list(spellings), labels
    return distinct_labels(dataset, target)


def has_label(table: TableDataset, target: str, classes: Sequence[Label] = ()) -> np.ndarray:
    """By row, as `labels_to_match` reads them; or without `classes`, as `distinct_labels` does."""
    column, table = table.column(target, "target"), _sparing(table, classes)
    if not (classes and _is_spelled(table, target, classes)) and _holds_numbers(table, column):
        return ~np.isnan(table.parsed[column.name].chunk(0).to_numpy())
    return table.text(target).is_valid().to_numpy(zero_copy_only=False)


def _sparing(table: TableDataset, classes: Sequence[Label]) -> TableDataset:
    """A class such as NA overrules the missing values, if those are only the default."""
    if table.missing_values != MISSING:
        return table
    return table.with_missing_values([each for each in MISSING if each not in classes])


def _is_spelled(table: TableDataset, target: str, classes: Sequence[Label]) -> bool:
    return table.has_text(target) and all(isinstance(label, str) for label in classes)


def spelling_lost(name: str) -> InvalidInput:
    return InvalidInput(
        "bad_type",
        f"Column {show(name)} was read as numbers, and the model tells values such as 1.1 and 1.10 apart. "
        "Change its type to category (`types`).",
    )


def _holds_numbers(dataset: TableDataset, column: Column) -> bool:
    """A column that serves as numbers in a feature may hold codes, of which a label must lose nothing."""
    if column.type != "number":
        return column.type == "category" and column.name in dataset.parsed.column_names
    if (
        not (dataset.rules.spells_numbers and dataset.has_text(column.name))
        or dataset.stated.get(column.name) == "number"
    ):
        return True
    if column.name in dataset.notations:
        return False
    spellings = pc.unique(dataset.text(column.name)).drop_null()
    words = spellings.filter(is_placeholder(spellings)).to_pylist()
    if words:
        return dataset.missing_values == MISSING and any(word.lower() not in _AMOUNTS for word in words)
    values = parse_numbers(spellings, dataset.read_as["decimal"]).values
    merged = len(np.unique(values)) < len(values) and (values % 1 > 0).any()  # as 1.1 and 1.10; not 1 and 1.0
    return not (merged or matches(spellings, "^0[0-9]").any())


def _spelled(dataset: TableDataset, target: str) -> tuple[list[str], np.ndarray]:
    cells, places = dataset.coded(target)
    if None in cells:
        _refuse_missing(dataset, target, np.array([cell is None for cell in cells])[places])
    spellings = pa.array(cells, pa.large_string())
    order = pc.sort_indices(spellings).to_numpy()
    return spellings.take(order).to_pylist(), np.argsort(order).astype(np.int32).take(places)


def _refuse_missing(dataset: TableDataset, target: str, missing: np.ndarray) -> None:
    if missing.any():
        raise InvalidInput(
            "missing_label",
            f"{dataset.place(int(missing.argmax()))}: the target {show(target)} is missing "
            f"({missing.sum()} of {dataset.rows} rows). Fill in or remove such rows; if the cell holds a "
            "real label such as NA, upload the file with missing values that leave it out "
            "(`missing_values` such as []).",
        )


def _without_twins(classes: list[Label], labels: np.ndarray) -> Labels:
    spellings = [label for label in classes if isinstance(label, str)]
    kept = without_twins(spellings)
    if kept == spellings:
        return classes, labels
    position = {composed(label): at for at, label in enumerate(kept)}
    return list(kept), np.array([position[composed(label)] for label in spellings], np.int32)[labels]


def _distinct(values: np.ndarray) -> Labels:
    classes = np.unique(values)
    labels = np.searchsorted(classes, values).astype(np.int32)
    if classes.dtype.kind == "f" and np.all((classes % 1 == 0) & (np.abs(classes) < EXACT_INTEGERS)):
        classes = classes.astype(np.int64)
    return classes.tolist(), labels
