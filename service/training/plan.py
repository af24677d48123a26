"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.examples import Roles, feature_columns
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.datasets.targets import refuse_measurement
from riskmin.service.data.features.encoder import check_alike
from riskmin.service.data.features.fences import Fences
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, NotFound
from riskmin.service.schemas.spec import Spec, Validation
from riskmin.service.targets import select
from riskmin.service.targets.examples import Examples
from riskmin.service.training.distribution import Session
from riskmin.service.training.size import estimate
from riskmin.service.training.splitting import Findings, Folds, as_asked, folds_of
from riskmin.service.training.translation import fit_settings, needs_one_scale, preparation, roles
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families import costs
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import FAMILIES

_STAYING_PACKED = (
    "This spec needs the genotypes unpacked, to eight bytes each. They stay packed for model linear with a "
    "convex loss, penalty l1, elastic_net or l2, lambda or C, solver auto, and scale none or standard."
)


class Plan(NamedTuple):
    spec: Spec
    dataset: Dataset
    examples: Examples
    settings: FitSettings
    found: Findings
    folds: Folds | None = None
    held_dataset: tuple[Dataset, Examples] | None = None
    validation: Validation | None = None  # with what the spec left open filled in
    rows: np.ndarray | None = None  # to train on, if time is too short for all
    warnings: tuple[Notice, ...] = ()
    is_distributed: bool = False  # it is planned for a cluster
    cluster: Session | None = None  # once the job has reached that
    fences: Fences | dict[str, Fences] | None = None  # a matrix's, or a table's by column, if cells are stray

    @property
    def roles(self) -> Roles:
        """A column that the family's options name is meant to be a feature."""
        named = MODEL_TYPES[self.settings.family].named_columns(self.settings)
        return roles(self.spec, [name for name in self.found.left_out if name not in named])

    @property
    def columns(self) -> list[Column]:
        """A table's, that are features."""
        return feature_columns(self.dataset, self.roles) if isinstance(self.dataset, TableDataset) else []


Examine = Callable[[Plan, bool], Findings]  # from a plan, and whether it holds rows out or draws some


def make_plan(
    spec: Spec,
    load: Callable[[str], Dataset],
    limits: Limits,
    examine: Examine | None = None,
    validates: bool = False,
    has_cluster: bool = False,
) -> Plan:
    """With `validates`, rows are held out even if the fit itself does not need that.

    Without `examine`, the rows are taken to be as the spec says.
    """
    dataset = dataset_of(spec, load)
    with as_invalid_input():
        examples, found = select(dataset, roles(spec), limits), as_asked(spec, dataset)
        plan = first_plan(spec, dataset, found.applied(examples), found)
        if examine:
            holds_out = validates or _validates(plan) or FAMILIES[plan.settings.family].draws_rows
            found = examine(plan, holds_out)
            plan = first_plan(spec, dataset, found.applied(examples), found)
        size = size_of(plan)

        def checked(plan: Plan) -> Plan:
            plan = _with_validation(plan, load) if validates or _validates(plan) else plan
            check_memory(plan, size, limits)
            return plan

        def completed(plan: Plan) -> Plan:
            try:  # as asked for: lack of time may shrink a job, lack of memory may not
                check_memory(plan, size, limits)
            except Unsupported:
                checked(plan)  # whose advice allows for the folds
                raise
            return checked(plan if plan.is_distributed or validates else within_time(plan, size))

        if has_cluster and _may_be_distributed(plan):
            try:
                return completed(plan._replace(is_distributed=True))
            except Unsupported:  # one machine has solvers that hold fewer copies of the weights
                if spec.distributed is True:
                    raise
        return completed(plan)


def dataset_of(spec: Spec, load: Callable[[str], Dataset]) -> Dataset:
    dataset = _loaded(load, spec.dataset_id, "dataset_id")
    refuse_measurement(dataset, spec.target)
    return dataset


@contextmanager
def as_invalid_input() -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None


def first_plan(spec: Spec, dataset: Dataset, examples: Examples, found: Findings) -> Plan:
    """Without validation, and before its costs are looked at."""
    if advice := MODEL_TYPES[spec.model].missing_library():
        raise Unsupported(advice)
    settings = MODEL_TYPES[spec.model].resolved(fit_settings(spec, dataset), len(examples.classes))
    plan = Plan(spec, dataset, examples, settings, found)
    _check_features(plan)
    settings = examples.target.settings_for(spec, settings)
    named = MODEL_TYPES[settings.family].named_columns(settings)
    features = {name: _feature_of(name, field, plan) for name, field in named.items()}
    return plan._replace(settings=replace(settings, named=features))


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


def size_of(plan: Plan) -> Size:
    spec, dataset, examples, settings, *_ = plan
    return estimate(dataset, plan.roles, preparation(spec, settings, dataset), len(examples.classes))


def check_memory(plan: Plan, size: Size, limits: Limits) -> None:
    size = size._replace(fits=_fits(plan), is_sharded=plan.is_distributed, held_rows=_held_rows(plan))
    try:
        costs.check_memory(
            plan.settings, size._replace(feature_bytes=0) if size.is_sharded else size, limits.job_bytes
        )
    except Unsupported as error:
        if size.is_packed or not isinstance(plan.dataset, GenotypeDataset):
            raise
        raise Unsupported(f"{error} {_STAYING_PACKED}") from None


def _feature_of(name: str, field: str, plan: Plan) -> int:
    """Where a number column stands, for a family that takes raw columns."""
    if not isinstance(dataset := plan.dataset, TableDataset):
        if not (name.isascii() and name.isdecimal() and len(name) < 12 and int(name) < dataset.width):
            raise Unsupported(
                f"{field}: a matrix's columns are 0 to {dataset.width - 1}, and not {show(name)}."
            )
        return int(name)
    column = dataset.column(name, field)
    columns = [each for each in plan.columns if each.type != "text"]
    if column not in columns or column.type not in ("number", "date"):
        raise Unsupported(f"{field}: column {show(name)} must be a feature, and hold numbers or dates.")
    return sum(map(dataset.length, columns[: columns.index(column)]))


def _fits(plan: Plan) -> int:
    """How many are held at once. Folds go down a path of lambdas together, and else take turns."""
    folds = len(plan.folds.held) if plan.folds else 0
    return 1 + (folds if MODEL_TYPES[plan.settings.family].tunes(plan.settings) else min(folds, 1))


def _held_rows(plan: Plan) -> int:
    if plan.held_dataset:
        return plan.held_dataset[0].rows
    return sum(len(held.rows) for held in plan.folds.held) if plan.folds else 0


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
    chosen, of_each_class = random.random(len(present)) < share, np.zeros(examples.strata.max() + 1, np.intp)
    of_each_class[examples.strata[present]] = np.arange(len(present))
    chosen[of_each_class] = True
    return present[chosen]


def _check_features(plan: Plan) -> None:
    (spec, dataset, _, settings, *_), columns = plan, plan.columns
    if isinstance(dataset, TableDataset) and not columns:
        raise Unsupported(
            f"No column is left as a feature, since {show_all(list(plan.found.left_out))} is an identifier. "
            "To keep it, name it in `use`. If it holds short texts, upload with `types` that make it text."
        )
    if spec.text and not any(column.type == "text" for column in columns):
        raise Unsupported("text: no feature is a text column. To make one so, upload the table with `types`.")
    if settings.image is None:
        return
    if spec.missing == "indicator" and columns and any(column.missing for column in columns):
        raise Unsupported('image: every feature must be a pixel, so missing cannot be "indicator".')
    width, pixels = len(columns) or dataset.width, math.prod(settings.image.shape)
    if others := [column.name for column in columns if column.type != "number"]:
        raise Unsupported(f"image: every feature must be a pixel. These are no numbers: {show_all(others)}.")
    if width != pixels:
        raise Unsupported(f"image.shape has {pixels} pixels, and the rows have {width} features.")
    if settings.image.deskew and settings.image.channels > 1:
        raise Unsupported("image.deskew is for grey images, and these have several channels. Leave it out.")
    if needs_one_scale(settings) and spec.scale in ("standard", "robust"):
        mover = "image.jitter" if settings.jitter else f"model {settings.family}"
        raise Unsupported(f"{mover} moves pixels, so all need the same scale. Use global or unit_rows.")


def _validates(plan: Plan) -> bool:
    """Out-of-bag rows can stand in for folds, except in time."""
    spec, family = plan.spec, MODEL_TYPES[plan.settings.family]
    needs_scores = spec.calibrate or spec.chooses_threshold
    needs_folds = plan.found.split.times is not None if family.out_of_bag else needs_scores
    return bool(spec.validation or family.tunes(plan.settings) or needs_folds)


def _with_validation(plan: Plan, load: Callable[[str], Dataset]) -> Plan:
    spec, dataset, examples, *_ = plan
    if not (validation := spec.validation) or validation.dataset_id is None:
        folds = folds_of(spec, dataset, examples, plan.found)
        if plan.rows is not None:
            return plan
        return plan._replace(folds=folds, validation=folds.validation if folds.held else None)
    other = _loaded(load, validation.dataset_id, "validation.dataset_id")
    if isinstance(dataset, TableDataset):
        other = named_as(other, dataset.cells.column_names)
    try:
        check_alike(dataset, plan.roles, other)
        held = examples.alike(other, roles(spec))
    except InvalidInput as error:
        raise InvalidInput(error.code, f"validation.dataset_id: {error.message}") from None
    return plan._replace(held_dataset=(other, held), validation=validation)


def _loaded(load: Callable[[str], Dataset], id: str, field: str) -> Dataset:
    try:
        return load(id)
    except NotFound as error:
        raise InvalidInput(error.code, f"{field}: {error.message}") from None
