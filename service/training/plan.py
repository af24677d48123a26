"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import Examples, feature_columns, select, select_alike
from service.data.features.encoder import check_alike
from service.data.matrix_dataset import GenotypeDataset
from service.data.messages import show, show_all
from service.data.options import Limits
from service.data.table_dataset import TableDataset
from service.errors import InvalidInput, NotFound
from service.models.deciding import positive_code
from service.schemas.spec import Spec, Validation
from service.training import decisions
from service.training.distribution import Session
from service.training.folds import Folds, assign, group_codes
from service.training.folds_in_time import in_time, times_in
from service.training.size import estimate
from service.training.translation import fit_settings, needs_one_scale, preparation, roles
from solvers.core.errors import Unsupported
from solvers.core.family import Size
from solvers.core.loss_model import scoring_of
from solvers.core.results import Notice
from solvers.core.settings import FitSettings
from solvers.families import costs
from solvers.families.registry import FAMILIES, resolve

FOLDS, FRACTION = 5, 0.2
# Beyond either, one held-out part is enough, and five would cost too much.
_LARGE_ROWS, _LARGE_BYTES = 20_000, 40_000_000
_STAYING_PACKED = (
    "This spec needs the genotypes unpacked, to eight bytes each. They stay packed for model linear with a "
    "convex loss, penalty l1, elastic_net or l2, lambda or C, solver auto, and scale none or standard."
)


class Plan(NamedTuple):
    spec: Spec
    dataset: Dataset
    examples: Examples
    settings: FitSettings
    folds: Folds | None = None
    held_dataset: tuple[Dataset, Examples] | None = None
    validation: Validation | None = None  # with what the spec left open filled in
    rows: np.ndarray | None = None  # to train on, if time is too short for all
    warnings: tuple[Notice, ...] = ()
    is_distributed: bool = False  # it is planned for a cluster
    cluster: Session | None = None  # once the job has reached that


def make_plan(
    spec: Spec,
    load: Callable[[str], Dataset],
    limits: Limits,
    validates: bool = False,
    has_cluster: bool = False,
) -> Plan:
    """With `validates`, rows are held out even if the fit itself does not need that."""
    dataset = _loaded(load, spec.dataset_id, "dataset_id")
    with as_invalid_input():
        plan = first_plan(spec, dataset, select(dataset, roles(spec), limits))
        size = size_of(plan)

        def completed(plan: Plan) -> Plan:
            # As asked for: lack of time may shrink a job, lack of memory may not.
            check_memory(plan, size, limits)
            plan = _with_validation(plan if plan.is_distributed else within_time(plan, size), load, validates)
            check_memory(plan, size, limits)
            return plan

        if has_cluster and _may_be_distributed(plan):
            try:
                return completed(plan._replace(is_distributed=True))
            except Unsupported:  # one machine has solvers that hold fewer copies of the weights
                if spec.distributed is True:
                    raise
        return completed(plan)


@contextmanager
def as_invalid_input() -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None


def first_plan(spec: Spec, dataset: Dataset, examples: Examples) -> Plan:
    """Without validation, and before its costs are looked at."""
    if advice := FAMILIES[spec.model].missing_library():
        raise Unsupported(advice)
    settings = resolve(fit_settings(spec, dataset), len(examples.classes))
    _check_features(spec, settings, dataset)
    decisions.check(spec, examples.classes, _will_have_probabilities(settings, len(examples.classes)))
    if spec.positive is not None:
        settings = replace(settings, positive_code=positive_code(spec.positive, examples.classes))
    named = FAMILIES[settings.family].named_columns(settings)
    features = {name: _feature_of(name, field, spec, dataset) for name, field in named.items()}
    return Plan(spec, dataset, examples, replace(settings, named=features))


def _may_be_distributed(plan: Plan) -> bool:
    try:
        if isinstance(plan.dataset, GenotypeDataset):
            raise Unsupported("a cluster takes tables and matrices, and not genotypes")
        FAMILIES[plan.settings.family].check_shards(plan.settings)
    except Unsupported as error:
        if plan.spec.distributed is True:
            raise Unsupported(f'distributed: {error}. Change that, or set distributed to "auto".') from None
        return False
    return plan.spec.distributed is not False


def _will_have_probabilities(settings: FitSettings, classes: int) -> bool:
    """A family without a loss is taken to give them."""
    return settings.calibrate or settings.loss is None or scoring_of(settings, classes).has_probabilities


def size_of(plan: Plan) -> Size:
    spec, dataset, examples, settings, *_ = plan
    return estimate(dataset, roles(spec), preparation(spec, settings, dataset), len(examples.classes))


def check_memory(plan: Plan, size: Size, limits: Limits) -> None:
    size = size._replace(fits=_fits(plan), is_sharded=plan.is_distributed)
    try:
        costs.check_memory(
            plan.settings, size._replace(feature_bytes=0) if size.is_sharded else size, limits.job_bytes
        )
    except Unsupported as error:
        if size.is_packed or not isinstance(plan.dataset, GenotypeDataset):
            raise
        raise Unsupported(f"{error} {_STAYING_PACKED}") from None


def _feature_of(name: str, field: str, spec: Spec, dataset: Dataset) -> int:
    """Where a number column stands, for a family that takes raw columns."""
    if not isinstance(dataset, TableDataset):
        if not (name.isascii() and name.isdecimal() and len(name) < 12 and int(name) < dataset.width):
            raise Unsupported(
                f"{field}: a matrix's columns are 0 to {dataset.width - 1}, and not {show(name)}."
            )
        return int(name)
    column = dataset.column(name, field)
    columns = [each for each in feature_columns(dataset, roles(spec)) if each.type != "text"]
    if column not in columns or column.type not in ("number", "date"):
        raise Unsupported(f"{field}: column {show(name)} must be a feature, and hold numbers or dates.")
    return sum(map(dataset.length, columns[: columns.index(column)]))


def _fits(plan: Plan) -> int:
    """How many are held at once. Folds go down a path of lambdas together, and else take turns."""
    folds = len(plan.folds.held) if plan.folds else 0
    return 1 + (folds if FAMILIES[plan.settings.family].tunes(plan.settings) else min(folds, 1))


def within_time(plan: Plan, size: Size) -> Plan:
    settings, advice, share = costs.within_time(plan.settings, size)
    changes = [advice] if advice else []
    if share < 1:
        rows = _sample(plan.examples, share, plan.spec.seed)
        plan = plan._replace(rows=rows)
        changes.append(f"{len(rows)} of the {size.rows} rows, with no validation and no duality gap")
    if not changes:
        return plan
    message = f"max_seconds is too short for this job, so it was trained with {' and '.join(changes)}."
    return plan._replace(settings=settings, warnings=(Notice("job_reduced", message),))


def _sample(examples: Examples, share: float, seed: int) -> np.ndarray:
    """Random rows, with at least one of each class."""
    present, random = np.flatnonzero(examples.cases), np.random.default_rng(seed)
    chosen, of_each_class = random.random(len(present)) < share, np.zeros(len(examples.classes), np.intp)
    of_each_class[examples.labels[present]] = np.arange(len(present))
    chosen[of_each_class] = True
    return present[chosen]


def _check_features(spec: Spec, settings: FitSettings, dataset: Dataset) -> None:
    columns = feature_columns(dataset, roles(spec)) if isinstance(dataset, TableDataset) else None
    if spec.text and not any(column.type == "text" for column in columns or []):
        raise Unsupported("text: no feature is a text column. To make one so, upload the table with `types`.")
    if settings.image is None:
        return
    if spec.missing == "indicator" and columns and any(column.missing for column in columns):
        raise Unsupported('image: every feature must be a pixel, so missing cannot be "indicator".')
    width, pixels = dataset.width if columns is None else len(columns), math.prod(settings.image.shape)
    if others := [column.name for column in columns or [] if column.type != "number"]:
        raise Unsupported(f"image: every feature must be a pixel. These are no numbers: {show_all(others)}.")
    if width != pixels:
        raise Unsupported(f"image.shape has {pixels} pixels, and the rows have {width} features.")
    if settings.image.deskew and settings.image.channels > 1:
        raise Unsupported("image.deskew is for grey images, and these have several channels. Leave it out.")
    if needs_one_scale(settings) and spec.scale in ("standard", "robust"):
        mover = "image.jitter" if settings.jitter else f"model {settings.family}"
        raise Unsupported(f"{mover} moves pixels, so all need the same scale. Use global or unit_rows.")


def _with_validation(plan: Plan, load: Callable[[str], Dataset], validates: bool) -> Plan:
    spec, dataset, examples, settings, *_ = plan
    family = FAMILIES[settings.family]
    needs_scores = (spec.calibrate or decisions.chooses_threshold(spec)) and not family.out_of_bag
    if not (validates or spec.validation or family.tunes(settings) or needs_scores):
        return plan
    validation = spec.validation or Validation.model_validate({})
    if validation.time is not None:
        return _with_folds_in_time(plan, validation, validation.time)
    if validation.dataset_id is None:
        return _with_folds(plan, validation)
    other = _loaded(load, validation.dataset_id, "validation.dataset_id")
    try:
        check_alike(dataset, roles(spec), other)
        held = select_alike(other, roles(spec), examples)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"validation.dataset_id: {error.message}") from None
    return plan._replace(held_dataset=(other, held), validation=validation)


def _loaded(load: Callable[[str], Dataset], id: str, field: str) -> Dataset:
    try:
        return load(id)
    except NotFound as error:
        raise InvalidInput(error.code, f"{field}: {error.message}") from None


def _with_folds(plan: Plan, validation: Validation) -> Plan:
    spec, dataset, examples, *_ = plan
    rows = dataset.rows if examples.counts is None else int(examples.counts.sum())
    if not (validation.folds or validation.fraction):
        large = rows > _LARGE_ROWS or dataset.float_bytes * (rows / dataset.rows) > _LARGE_BYTES
        validation = validation.model_copy(update={"fraction": FRACTION} if large else {"folds": FOLDS})
    groups = None if validation.group is None else group_codes(dataset, validation.group)
    units = rows if groups is None else len(np.unique(groups))
    if spec.validation and (spec.validation.folds or 0) > units:
        noun = "rows" if groups is None else "groups"
        raise InvalidInput(
            "bad_validation", f"validation.folds is {validation.folds}, and there are only {units} {noun}."
        )
    if plan.rows is not None:
        return plan
    folds = assign(examples, groups, validation.folds, validation.fraction or 0.0, spec.seed)
    if spec.validation and not folds.held:
        raise InvalidInput("bad_validation", "validation: there are too few rows or groups to hold any out.")
    if validation.folds and validation.folds > units:  # the default, which could not be asked for
        validation = validation.model_copy(update={"folds": units})
    return plan._replace(folds=folds, validation=validation if folds.held else None)


def _with_folds_in_time(plan: Plan, validation: Validation, column: str) -> Plan:
    """By default only the latest rows are held out, since they are the best guide to those that come next."""
    if not (validation.folds or validation.fraction):
        validation = validation.model_copy(update={"fraction": FRACTION})
    folds = in_time(
        plan.examples, times_in(plan.dataset, column), validation.folds, validation.fraction or 0.0
    )
    return plan if plan.rows is not None else plan._replace(folds=folds, validation=validation)
