"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.data.dataset import Dataset, MatrixDataset, TableDataset
from service.data.examples import Examples, feature_columns, select, true_labels
from service.data.features.encoder import check_alike
from service.data.messages import show_all
from service.data.options import Limits
from service.errors import InvalidInput, NotFound
from service.schemas.spec import Spec, Validation
from service.training.folds import Folds, assign, group_codes
from solvers.core.settings import Recipe, Unsupported
from solvers.families import memory
from solvers.families.registry import resolve

FOLDS, FRACTION = 5, 0.2
# Beyond either, one held-out part is enough, and five would cost too much.
_LARGE_ROWS, _LARGE_BYTES = 20_000, 40_000_000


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
        _check_features(spec, dataset)
        job = _with_validation(spec, dataset, examples, recipe, load)
        if recipe.model != "linear" or recipe.multiclass == "ovo":
            memory.check(recipe, _size(spec, job), limits.job_bytes)
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None
    return job


def _check_features(spec: Spec, dataset: Dataset) -> None:
    if spec.model == "forest" and spec.scale not in ("auto", "none"):
        raise Unsupported("scale means nothing for model forest. Leave it out.")
    columns = feature_columns(dataset, spec.roles()) if isinstance(dataset, TableDataset) else None
    if spec.text and not any(column.type == "text" for column in columns or []):
        raise Unsupported("text: no feature is a text column. To make one so, upload the table with `types`.")
    if spec.image is None:
        return
    width, pixels = dataset.width if columns is None else len(columns), math.prod(spec.image.shape)
    if others := [column.name for column in columns or [] if column.type != "number"]:
        raise Unsupported(f"image: every feature must be a pixel. These are no numbers: {show_all(others)}.")
    if width != pixels:
        raise Unsupported(f"image.shape has {pixels} pixels, and the rows have {width} features.")
    if spec.image.jitter and spec.scale == "standard":
        raise Unsupported("image.jitter moves pixels, so all need the same scale. Use global or unit_rows.")


def _size(spec: Spec, job: Plan) -> memory.Size:
    dataset, fits = job.dataset, 1 + len(job.folds.held if job.folds else [])
    if isinstance(dataset, MatrixDataset):
        return memory.Size(dataset.rows, dataset.width, dataset.values.size, len(job.examples.classes), fits)
    width = entries = 0
    for name, kind, _ in feature_columns(dataset, spec.roles()):
        if kind == "text":  # the vocabulary grows about as the root of the words, and longer n-grams in step
            words, longer = dataset.text(name).nbytes // 7, spec.preparation(job.recipe).text.ngrams - 1
            width = width + min(words, 70 * math.isqrt(words)) + longer * words // 2
            entries = entries + words * (1 + longer)
        else:
            is_single = kind in ("number", "date") or spec.model == "forest"
            width = width + (1 if is_single else len(dataset.text(name).unique()))
            entries = entries + dataset.rows
    return memory.Size(dataset.rows, width, entries, len(job.examples.classes), fits)


def _with_validation(
    spec: Spec, dataset: Dataset, examples: Examples, recipe: Recipe, load: Callable[[str], Dataset]
) -> Plan:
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
    large = dataset.rows > _LARGE_ROWS or dataset.float_bytes > _LARGE_BYTES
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
