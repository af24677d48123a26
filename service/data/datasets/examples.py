"""The labels and weights that a spec picks out of a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.datasets.targets import distinct_labels, label_warnings, labels_to_match
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core import cases
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.split import SHUFFLE, Split


@dataclass(frozen=True)
class Roles:
    target: str | None = None
    ignore: Sequence[str] | None = None
    weight: str | None = None
    class_weight: str | Mapping[str, float] | None = None
    group: str | None = None
    weight_counts: bool = False
    time: str | None = None
    left_out: Sequence[str] = ()  # by riskmin itself
    use: Sequence[str] = ()  # features, even if they are the group, the time or left out

    def without(self, column: str) -> "Roles":
        return replace(self, ignore=(*(self.ignore or ()), column))


@dataclass(frozen=True, eq=False)
class Examples:
    classes: list[Label]
    labels: np.ndarray  # int32 positions in `classes`
    weights: np.ndarray | None  # row weights times class weights
    warnings: list[Notice]
    counts: np.ndarray | None = None  # int64: the row weights, if they count cases
    class_weights: np.ndarray | None = None
    split: Split = SHUFFLE

    @property
    def row_weights(self) -> np.ndarray:
        """`weights`, or else ones."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    @property
    def cases(self) -> np.ndarray:
        """How many each row has. A row of weight 0 has none."""
        return cases.of_rows(self.row_weights, self.counts)

    @property
    def repeats(self) -> np.ndarray:
        """How many of the file's rows each stands for: none, itself, or its copies too."""
        return (self.row_weights > 0) * (1 if self.split.copies is None else self.split.copies)

    @property
    def shares(self) -> list[float]:
        """Of the file's cases, by class."""
        totals = np.bincount(self.labels, self.cases * self.repeats, len(self.classes))
        return (totals / totals.sum()).tolist()

    def without(self, rows: np.ndarray) -> "Examples":
        weights = self.row_weights.copy()
        weights[rows] = 0.0
        return replace(self, weights=weights)

    def merged(self, originals: np.ndarray) -> "Examples":
        """Of the copies that have one label, the first gets the weight of all. The objective stays the same.

        They are then one case, and a method that draws rows or counts them sees each once.
        """
        pairs, count = originals * len(self.classes) + self.labels, len(originals)
        _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
        weights, copies = (np.bincount(firsts[places], each, count) for each in (self.row_weights, None))
        return replace(self, weights=weights, split=replace(self.split, copies=copies))


def select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    """Raises InvalidInput for everything that can be known to be wrong before training."""
    _check_roles(dataset, roles)
    classes, labels = distinct_labels(dataset, roles.target)
    if len(classes) > limits.classes:
        raise InvalidInput(
            "too_many_classes",
            f"target: there are {len(classes)} different labels, and the limit is {limits.classes} classes.",
        )
    weights, class_weights = _weights(dataset, roles, classes, labels)
    warnings = list(label_warnings(classes, dataset.rows))
    if weights is not None:
        # A row of weight 0 counts as absent, so a class made of such rows is no class.
        present = np.bincount(labels, weights, len(classes)) > 0
        if not present.all():
            absent = show_all([classes[code] for code in np.flatnonzero(~present)])
            warnings.append(Notice("weightless_class", f"Labels with no weight are left out: {absent}."))
            classes = [classes[code] for code in np.flatnonzero(present)]
            labels = np.where(present, present.cumsum() - 1, 0).astype(np.int32)[labels]
            class_weights = None if class_weights is None else class_weights[present]
    if len(classes) < 2:
        rows = "row" if weights is None else "row with a weight above 0"
        raise InvalidInput(
            "one_class", f"target: every {rows} has the label {show(classes[0])}; training needs two classes."
        )
    counts = counts_in(dataset, roles.weight) if roles.weight_counts else None
    return Examples(classes, labels, weights, warnings, counts, class_weights)


def select_alike(other: Dataset, roles: Roles, training: Examples) -> Examples:
    """Another dataset's rows, weighted as the training rows are. It need not have the column of weights."""
    advice = "Correct them in one of the files."
    labels = true_labels(other, roles.target, training.classes, None, advice)
    weights = _row_weights(other, roles.weight)
    if training.class_weights is not None:
        weights *= training.class_weights[labels]
    _check_total(weights)
    counts = counts_in(other, roles.weight) if roles.weight_counts else None
    return Examples(training.classes, labels, weights, [], counts)


def counts_in(dataset: Dataset, column: str | None) -> np.ndarray:
    """How many cases each row stands for. Without such a column, one."""
    counts = _row_weights(dataset, column)
    if len(faults := np.flatnonzero(counts % 1)):
        raise InvalidInput(
            "bad_weight",
            f"{dataset.place(faults[0])}: {show(column)} is {counts[faults[0]]:g}, and with "
            "weight_counts it must be a whole number.",
        )
    if not 0 < counts.sum() < 2**53:
        raise InvalidInput(
            "bad_weight", f"The counts {show(column)} must sum to at least 1, and to under 2^53."
        )
    return counts.astype(np.int64)


def true_labels(
    dataset: Dataset,
    target: str | None,
    classes: Sequence[Label],
    label_map: Mapping[str, Label] | None,
    advice: str | None = None,
) -> np.ndarray:
    """Each row's position in a model's `classes`. `label_map` turns the dataset's labels into the model's."""
    label_map = label_map or {}
    keys, replacements, known = Levels(list(label_map)), list(label_map.values()), Levels(classes)
    found, labels = labels_to_match(dataset, target, known)
    codes = []
    for label in found:
        key = keys.find(label)
        codes.append(known.find(label if key is None else replacements[key]))
    # All or none: where 2 fits no class, 1 need not mean yes.
    fitting = [
        known.fitting(each) if code is None else [code] for each, code in zip(found, codes, strict=True)
    ]
    if not label_map and all(len(each) == 1 for each in fitting):
        codes = [code for (code,) in fitting]
    unknown = [label for label, code in zip(found, codes, strict=True) if code is None]
    if unknown:
        raise InvalidInput(
            "unknown_label",
            f"The dataset has the labels {show_all(found)}, and the model has {show_all(classes)}. "
            + (advice or f"Give a `label_map` that turns {show_all(unknown)} into labels of the model."),
        )
    return np.array(codes, np.int32)[labels]


def feature_columns(dataset: TableDataset, roles: Roles) -> list[Column]:
    def named(*names: str | None) -> set[Column | None]:
        return {dataset.find(name) for name in names if name is not None}

    taken = (named(roles.group, roles.time, *roles.left_out) - named(*roles.use)) | named(*roles.ignore or ())
    return [column for column in other_columns(dataset, roles) if column not in taken]


def other_columns(dataset: TableDataset, roles: Roles) -> list[Column]:
    """Than the target and the weights."""
    taken = {dataset.find(name) for name in (roles.target, roles.weight) if name is not None}
    return [column for column in dataset.columns if column not in taken]


def _check_roles(dataset: Dataset, roles: Roles) -> None:
    if isinstance(dataset, MatrixDataset):
        for role in ("target", "ignore", "use", "weight"):
            if getattr(roles, role):
                raise InvalidInput(
                    "unknown_column",
                    f"{role}: a matrix has no named columns and carries its own labels. Leave `{role}` out.",
                )
        return
    for name in roles.ignore or ():
        dataset.column(name, "ignore")
    for name in roles.use:
        if dataset.column(name, "use") not in feature_columns(dataset, roles):
            raise InvalidInput(
                "bad_use", f"use: column {show(name)} is the target, the weight or in `ignore`."
            )
    if roles.weight is not None and roles.weight == roles.target:
        raise InvalidInput("bad_weight", f"weight: column {show(roles.weight)} is already the target.")
    if not feature_columns(dataset, roles):
        raise InvalidInput("no_features", "No column is left as a feature after target, weight and ignore.")


def _weights(
    dataset: Dataset, roles: Roles, classes: list[Label], labels: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows' weights in all, and the classes' factors in them."""
    all_count = isinstance(dataset, TableDataset) or dataset.labelled.all()
    if roles.weight is None and roles.class_weight is None and all_count:
        return None, None
    if isinstance(dataset, TableDataset) and roles.weight is not None:
        dataset.column(roles.weight, "weight")
    weights, factors = _row_weights(dataset, roles.weight), None
    if roles.class_weight is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            factors = _class_weights(roles.class_weight, classes, np.bincount(labels, weights, len(classes)))
            weights *= factors[labels]
    _check_total(weights)
    return weights, factors


def _check_total(weights: np.ndarray) -> None:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not 0 < total < np.inf:
        raise InvalidInput(
            "bad_weight",
            f"weight, class_weight: the weights sum to {total}; that must be finite and above 0.",
        )


def _row_weights(dataset: Dataset, name: str | None) -> np.ndarray:
    """Without such a column, 1 for each row that has a label."""
    if isinstance(dataset, MatrixDataset):
        return dataset.labelled.astype(np.float64)
    if name is None or dataset.find(name) is None:
        return np.ones(dataset.rows)
    weights = np.array(dataset.numbers(name))
    faults = np.flatnonzero(~(weights >= 0))
    if len(faults):
        fault = "missing" if np.isnan(weights[faults[0]]) else "negative"
        raise InvalidInput("bad_weight", f"{dataset.place(faults[0])}: the weight {show(name)} is {fault}.")
    return weights


def find_class(known: Levels, label: Label, field: str) -> int:
    """The position of a label that the user named in `field`."""
    if (code := known.find(label)) is None:
        raise InvalidInput(
            "unknown_label",
            f"{field}: no class is called {show(label)}. The labels are {show_all(known.values)}.",
        )
    return code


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
        code = find_class(known, label, "class_weight")
        if code in given:
            raise InvalidInput("bad_weight", f"class_weight: the class {show(classes[code])} is named twice.")
        if not 0 <= factor < np.inf:
            raise InvalidInput("bad_weight", f"class_weight: {show(label)} needs a finite weight, 0 or more.")
        given.add(code)
        factors[code] = factor
    return factors
