"""Finding a user's labels among the classes, and weighting rows by them."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.levels import Label, Levels, alike
from riskmin.service.data.cells.numbers import EXACT_INTEGERS, parse_numbers
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.labels import check_count, labels_to_match
from riskmin.service.data.datasets.roles import Roles, check_total, weights_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_NUMERAL = re.compile(r"\d|inf", re.IGNORECASE)  # which any number has


def find_class(known: Levels, label: Label, field: str) -> int:
    """The position of a label that the user named in `field`."""
    if (code := known.find(label)) is None:
        message = f"{field}: no class is called {show(label)}. The labels are {show_all(known.values)}."
        raise InvalidInput("unknown_label", message)
    return code


def matched(
    dataset: Dataset,
    column: str | None,
    classes: list[Label],
    mapping: Mapping[str, Label],
    advice: str | None,
    needs_all: bool = True,
) -> np.ndarray:
    """Unless it `needs_all`, one known label is enough, and the others are -1."""
    known = Levels(classes)
    found, labels = labels_to_match(dataset, column, known)
    codes = _codes(found, known, mapping)
    unknown = [label for label, code in zip(found, codes, strict=True) if code is None]
    if unknown and (needs_all or len(unknown) == len(found)):
        raise InvalidInput(
            "unknown_label",
            f"The dataset has the labels {show_all(found)}, and the model has {show_all(classes)}. "
            + (advice or f"Give a `label_map` that turns {show_all(unknown)} into labels of the model."),
        )
    return np.array([-1 if code is None else code for code in codes], np.int32)[labels]


def unmatched(dataset: Dataset, column: str | None, classes: list[Label]) -> list[Label]:
    known = Levels(classes)
    found, _ = labels_to_match(dataset, column, known)
    check_count(found, max(Limits.classes, len(classes)))
    return [label for label, code in zip(found, _codes(found, known, {}), strict=True) if code is None]


def _codes(found: list[Label], known: Levels, mapping: Mapping[str, Label]) -> list[int | None]:
    keys, replacements = Levels(list(mapping)), list(mapping.values())
    codes = [known.find(each if (key := keys.find(each)) is None else replacements[key]) for each in found]
    # All or none: where 2 fits no class, 1 need not mean yes.
    if mapping or any(known.meant(each) is None for each in found):
        return codes
    return [known.meant(each) for each in found]


def weights(
    dataset: Dataset, roles: Roles, classes: list[Label], labels: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows' weights in all, and the classes' factors in them."""
    all_count = isinstance(dataset, TableDataset) or dataset.labelled.all()
    if roles.weight is None and roles.class_weight is None and all_count:
        return None, None
    if isinstance(dataset, TableDataset) and roles.weight is not None:
        dataset.column(roles.weight, "weight")
    weights, factors = weights_in(dataset, roles.weight), None
    if roles.class_weight is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            factors = _class_weights(roles.class_weight, classes, np.bincount(labels, weights, len(classes)))
            weights *= factors[labels]
    check_total(weights)
    return weights, factors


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


def warnings(classes: list[Label], rows: int) -> Iterator[Notice]:
    if similar := alike(classes):
        yield Notice(
            "similar_labels",
            "These labels differ only in letter case, width, spacing or a full stop, yet each is a class: "
            f"{show_all(similar)}. To merge them, spell them alike in the file.",
        )
    elif all(isinstance(label, str) for label in classes) and _NUMERAL.search(" ".join(map(str, classes))):
        yield from _number_warnings(pa.array(classes, pa.large_string()))
    if len(classes) > max(20, rows // 2):
        yield Notice(
            "many_classes",
            f"The target has {len(classes)} classes in {rows} rows. Is it a measurement or an identifier?",
        )


def _number_warnings(classes: pa.Array) -> Iterator[Notice]:
    """For labels that are strings, though a number column could have held them."""
    values, unparsed = parse_numbers(classes, ".")
    words = np.isnan(values)
    if len(unparsed) or words.all():
        return
    if words.any():
        message = f"Among labels that are numbers, {show_all(classes.filter(words).to_pylist())} is a class."
        yield Notice("word_among_labels", f"{message} If it marks rows without a label, remove those rows.")
    elif len(np.unique(values)) < len(values) and np.abs(values).max() < EXACT_INTEGERS:
        twins = classes.filter(np.isin(values, np.sort(values)[1:][np.diff(np.sort(values)) == 0]))
        message = f"These labels are equal as numbers, yet each is a class: {show_all(twins.to_pylist())}."
        yield Notice("similar_labels", f"{message} To merge them, spell them alike in the file.")
