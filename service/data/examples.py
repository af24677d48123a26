"""The labels and weights that a spec picks out of a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from service.data.cells import EXACT_INTEGERS
from service.data.dataset import Column, Dataset, MatrixDataset, TableDataset
from service.data.levels import BOOLEANS, Label, Levels, alike
from service.data.messages import show, show_all
from service.data.options import Limits
from service.errors import InvalidInput
from solvers.core.results import Notice


@dataclass(frozen=True)
class Roles:
    target: str | None = None
    ignore: Sequence[str] | None = None
    weight: str | None = None
    class_weight: str | Mapping[str, float] | None = None
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Examples:
    classes: list[Label]
    labels: np.ndarray  # int32 positions in `classes`
    weights: np.ndarray | None  # row weights times class weights
    warnings: list[Notice]


def select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    """Raises InvalidInput for everything that can be known to be wrong before training."""
    _check_roles(dataset, roles)
    classes, labels = distinct_labels(dataset, roles.target)
    if len(classes) > limits.classes:
        raise InvalidInput(
            "too_many_classes",
            f"target: there are {len(classes)} different labels, and the limit is {limits.classes} classes.",
        )
    weights = _weights(dataset, roles, classes, labels)
    warnings = list(_label_warnings(classes, dataset.rows))
    if weights is not None:
        # A row of weight 0 counts as absent, so a class made of such rows is no class.
        present = np.bincount(labels, weights, len(classes)) > 0
        if not present.all():
            absent = show_all([classes[code] for code in np.flatnonzero(~present)])
            warnings.append(Notice("weightless_class", f"Labels with no weight are left out: {absent}."))
            classes = [classes[code] for code in np.flatnonzero(present)]
            labels = np.where(present, present.cumsum() - 1, 0).astype(np.int32)[labels]
    if len(classes) < 2:
        rows = "row" if weights is None else "row with a weight above 0"
        raise InvalidInput(
            "one_class", f"target: every {rows} has the label {show(classes[0])}; training needs two classes."
        )
    return Examples(classes, labels, weights, warnings)


def true_labels(
    dataset: Dataset,
    target: str | None,
    classes: Sequence[Label],
    label_map: Mapping[str, Label] | None,
    advice: str | None = None,
) -> np.ndarray:
    """Each row's position in a model's `classes`. `label_map` turns the dataset's labels into the model's."""
    found, labels = distinct_labels(dataset, target)
    label_map = label_map or {}
    keys, replacements, known = Levels(list(label_map)), list(label_map.values()), Levels(classes)
    codes = []
    for label in found:
        key = keys.find(label)
        codes.append(known.find(label if key is None else replacements[key]))
    unknown = [label for label, code in zip(found, codes, strict=True) if code is None]
    if unknown:
        raise InvalidInput(
            "unknown_label",
            f"The dataset has the labels {show_all(found)}, and the model has {show_all(classes)}. "
            + (advice or f"Give a `label_map` that turns {show_all(unknown)} into labels of the model."),
        )
    return np.array(codes, np.int32)[labels]


def feature_columns(dataset: TableDataset, roles: Roles) -> list[Column]:
    taken = {roles.target, roles.weight, roles.group, *(roles.ignore or ())}
    return [column for column in dataset.columns if column.name not in taken]


def _check_roles(dataset: Dataset, roles: Roles) -> None:
    if isinstance(dataset, MatrixDataset):
        for role in ("target", "ignore", "weight"):
            if getattr(roles, role):
                raise InvalidInput(
                    "unknown_column",
                    f"{role}: a matrix has no named columns and carries its own labels. Leave `{role}` out.",
                )
        return
    for name in roles.ignore or ():
        dataset.column(name, "ignore")
    if roles.weight is not None and roles.weight == roles.target:
        raise InvalidInput("bad_weight", f"weight: column {show(roles.weight)} is already the target.")
    if not feature_columns(dataset, roles):
        raise InvalidInput("no_features", "No column is left as a feature after target, weight and ignore.")


def distinct_labels(dataset: Dataset, target: str | None) -> tuple[list[Label], np.ndarray]:
    """The sorted distinct labels, in the type they came in, and each row's position among them."""
    if isinstance(dataset, MatrixDataset):
        if dataset.labels is None:
            raise InvalidInput("no_labels", "The matrix has no labels. Upload it again with a `labels` file.")
        return _distinct(dataset.labels)
    if target is None:
        names = show_all(dataset.cells.column_names)
        raise InvalidInput("no_target", f"target: name the label column of this table. It has {names}.")
    column = dataset.column(target, "target")
    numbers = dataset.numbers(target) if column.type == "number" else None
    if column.missing:
        missing = (
            dataset.text(target).is_null().to_numpy(zero_copy_only=False)
            if numbers is None
            else np.isnan(numbers)
        )
        raise InvalidInput(
            "missing_label",
            f"{dataset.place(int(missing.argmax()))}: the target {show(target)} is missing "
            f"({column.missing} of {dataset.rows} rows). Fill in or remove such rows; if the cell holds a "
            "real label such as NA, upload the file with `missing_values` that leave it out.",
        )
    if numbers is not None and np.abs(numbers).max() < EXACT_INTEGERS:
        return _distinct(numbers)
    text = dataset.text(target)
    spellings = pc.unique(text).sort()
    labels = pc.index_in(text, spellings).to_numpy().astype(np.int32)
    classes = spellings.to_pylist()
    if all(label.lower() in BOOLEANS for label in classes):
        return _distinct(np.array([BOOLEANS[label.lower()] for label in classes])[labels])
    return classes, labels


def _distinct(values: np.ndarray) -> tuple[list[Label], np.ndarray]:
    classes = np.unique(values)
    labels = np.searchsorted(classes, values).astype(np.int32)
    if classes.dtype.kind == "f" and np.all((classes % 1 == 0) & (np.abs(classes) < EXACT_INTEGERS)):
        classes = classes.astype(np.int64)
    return classes.tolist(), labels


def _label_warnings(classes: list[Label], rows: int) -> Iterator[Notice]:
    if similar := alike(classes):
        yield Notice(
            "similar_labels",
            f"These labels differ only in letter case or spacing, yet each is a class: {show_all(similar)}.",
        )
    if len(classes) > max(20, rows // 2):
        yield Notice(
            "many_classes",
            f"The target has {len(classes)} classes in {rows} rows. Is it a measurement or an identifier?",
        )


def _weights(dataset: Dataset, roles: Roles, classes: list[Label], labels: np.ndarray) -> np.ndarray | None:
    if roles.weight is None and roles.class_weight is None:
        return None
    weights = np.ones(dataset.rows)
    if isinstance(dataset, TableDataset) and roles.weight is not None:
        weights = _row_weights(dataset, roles.weight)
    with np.errstate(over="ignore", invalid="ignore"):
        if roles.class_weight is not None:
            totals = np.bincount(labels, weights, len(classes))
            weights = weights * _class_weights(roles.class_weight, classes, totals)[labels]
        total = weights.sum()
    if not 0 < total < np.inf:
        raise InvalidInput(
            "bad_weight",
            f"weight, class_weight: the weights sum to {total}; that must be finite and above 0.",
        )
    return weights


def _row_weights(dataset: TableDataset, name: str) -> np.ndarray:
    dataset.column(name, "weight")
    weights = np.array(dataset.numbers(name))
    faults = np.flatnonzero(~(weights >= 0))
    if len(faults):
        fault = "missing" if np.isnan(weights[faults[0]]) else "negative"
        raise InvalidInput("bad_weight", f"{dataset.place(faults[0])}: the weight {show(name)} is {fault}.")
    return weights


def _class_weights(wanted: str | Mapping[str, float], classes: list[Label], totals: np.ndarray) -> np.ndarray:
    factors = np.ones(len(classes))
    if wanted == "balanced":
        present = totals > 0
        factors[present] = totals.sum() / (present.sum() * totals[present])
        return factors
    if isinstance(wanted, str):
        raise InvalidInput("bad_weight", 'class_weight: give "balanced", or an object of weights by label.')
    known, given = Levels(classes), set()
    for label, factor in wanted.items():
        code = known.find(label)
        if code is None:
            raise InvalidInput(
                "unknown_label",
                f"class_weight: no class is called {show(label)}. The labels are {show_all(classes)}.",
            )
        if code in given:
            raise InvalidInput("bad_weight", f"class_weight: the class {show(classes[code])} is named twice.")
        if not 0 <= factor < np.inf:
            raise InvalidInput("bad_weight", f"class_weight: {show(label)} needs a finite weight, 0 or more.")
        given.add(code)
        factors[code] = factor
    return factors
