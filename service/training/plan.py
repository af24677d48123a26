"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.data.dataset import Dataset, TableDataset
from service.data.examples import Examples, feature_columns, select, true_labels
from service.data.features.encoder import check_alike
from service.data.messages import show_all
from service.data.options import Limits
from service.errors import InvalidInput, NotFound
from service.schemas.spec import Spec, Validation
from service.training.folds import Folds, assign, group_codes
from service.training.size import width_and_entries
from service.training.translation import fit_settings, preparation, roles
from solvers.core.errors import Unsupported
from solvers.core.family import Size
from solvers.core.settings import FitSettings
from solvers.families import memory
from solvers.families.registry import FAMILIES, resolve

FOLDS, FRACTION = 5, 0.2
# Beyond either, one held-out part is enough, and five would cost too much.
_LARGE_ROWS, _LARGE_BYTES = 20_000, 40_000_000


class Plan(NamedTuple):
    spec: Spec
    dataset: Dataset
    examples: Examples
    settings: FitSettings
    folds: Folds | None = None
    held_dataset: tuple[Dataset, np.ndarray] | None = None  # with its rows' classes


def make_plan(spec: Spec, load: Callable[[str], Dataset], limits: Limits) -> Plan:
    dataset = _loaded(load, spec.dataset_id, "dataset_id")
    examples = select(dataset, roles(spec), limits)
    try:
        settings = resolve(fit_settings(spec), len(examples.classes))
        _check_features(spec, settings, dataset)
        plan = _with_validation(Plan(spec, dataset, examples, settings), load)
        memory.check(settings, _size(plan), limits.job_bytes)
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None
    return plan


def _size(plan: Plan) -> Size:
    spec, dataset, fits = plan.spec, plan.dataset, 1 + len(plan.folds.held if plan.folds else [])
    width, entries = width_and_entries(dataset, roles(spec), preparation(spec, plan.settings))
    return Size(dataset.rows, width, entries, len(plan.examples.classes), fits)


def _check_features(spec: Spec, settings: FitSettings, dataset: Dataset) -> None:
    columns = feature_columns(dataset, roles(spec)) if isinstance(dataset, TableDataset) else None
    if spec.text and not any(column.type == "text" for column in columns or []):
        raise Unsupported("text: no feature is a text column. To make one so, upload the table with `types`.")
    if settings.image is None:
        return
    width, pixels = dataset.width if columns is None else len(columns), math.prod(settings.image.shape)
    if others := [column.name for column in columns or [] if column.type != "number"]:
        raise Unsupported(f"image: every feature must be a pixel. These are no numbers: {show_all(others)}.")
    if width != pixels:
        raise Unsupported(f"image.shape has {pixels} pixels, and the rows have {width} features.")
    if settings.image.jitter and spec.scale == "standard":
        raise Unsupported("image.jitter moves pixels, so all need the same scale. Use global or unit_rows.")


def _with_validation(plan: Plan, load: Callable[[str], Dataset]) -> Plan:
    spec, dataset, examples, settings, *_ = plan
    if spec.validation is None and not FAMILIES[settings.family].tunes(settings):
        return plan
    validation = spec.validation or Validation.model_validate({})
    if validation.dataset_id is None:
        return plan._replace(folds=_folds(spec, validation, dataset, examples))
    other = _loaded(load, validation.dataset_id, "validation.dataset_id")
    try:
        check_alike(dataset, roles(spec), other)
        labels = true_labels(
            other, spec.target, examples.classes, None, advice="Correct them in one of the files."
        )
    except InvalidInput as error:
        raise InvalidInput(error.code, f"validation.dataset_id: {error.message}") from None
    return plan._replace(held_dataset=(other, labels))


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
