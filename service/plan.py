"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.data.dataset import Dataset, MatrixDataset
from service.data.encoder import check_alike
from service.data.examples import Examples, select, true_labels
from service.data.folds import Folds, assign, group_codes
from service.data.options import Limits
from service.errors import InvalidInput, NotFound
from service.schemas.spec import Spec, Validation
from solvers.catalogue import resolve
from solvers.recipe import Recipe, Unsupported

FOLDS, FRACTION = 5, 0.2
# Beyond either, one held-out part is enough, and five would cost too much.
_LARGE_ROWS, _LARGE_ENTRIES = 20_000, 5_000_000


class Plan(NamedTuple):
    dataset: Dataset
    examples: Examples
    recipe: Recipe
    folds: Folds | None = None
    held_dataset: tuple[Dataset, np.ndarray] | None = None  # with its rows' classes


def plan(spec: Spec, load: Callable[[str], Dataset], limits: Limits) -> Plan:
    dataset = _loaded(load, spec.dataset_id, "dataset_id")
    examples = select(dataset, spec.roles(), limits)
    try:
        recipe = resolve(spec.recipe(), len(examples.classes))
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None
    if spec.validation is None and not recipe.chooses_lambda:
        return Plan(dataset, examples, recipe)
    validation = spec.validation or Validation.model_validate({})
    if validation.dataset_id is None:
        return Plan(dataset, examples, recipe, _folds(spec, validation, dataset, examples))
    other = _loaded(load, validation.dataset_id, "validation.dataset_id")
    try:
        check_alike(dataset, spec.roles(), other)
        labels = true_labels(
            other, spec.target, examples.classes, None, advice="Correct them in one of the files."
        )
    except InvalidInput as error:
        raise InvalidInput(error.code, f"validation.dataset_id: {error.message}") from None
    return Plan(dataset, examples, recipe, held_dataset=(other, labels))


def _loaded(load: Callable[[str], Dataset], id: str, field: str) -> Dataset:
    try:
        return load(id)
    except NotFound as error:
        raise InvalidInput(error.code, f"{field}: {error.message}") from None


def _folds(spec: Spec, validation: Validation, dataset: Dataset, examples: Examples) -> Folds:
    entries = dataset.values.size if isinstance(dataset, MatrixDataset) else dataset.rows * dataset.width
    large = dataset.rows > _LARGE_ROWS or entries > _LARGE_ENTRIES
    count = validation.folds or (None if validation.fraction or large else FOLDS)
    groups = None if validation.group is None else group_codes(dataset, validation.group)
    units = dataset.rows if groups is None else len(np.unique(groups))
    if validation.folds and validation.folds > units:
        noun = "rows" if groups is None else "groups"
        raise InvalidInput(
            "bad_validation", f"validation.folds is {count}, and there are only {units} {noun}."
        )
    assigned = assign(examples, groups, count, validation.fraction or FRACTION, spec.seed)
    if spec.validation and not assigned.held:
        raise InvalidInput("bad_validation", "validation: there are too few rows or groups to hold any out.")
    return assigned
