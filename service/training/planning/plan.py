"""A spec checked against its datasets. /train runs this to refuse early, and the worker to begin."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.roles import Roles, feature_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.fences import FencesByColumn
from riskmin.service.data.features.pictures import PixelRange
from riskmin.service.data.features.preprocessor import Preparation, check_alike, estimate
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.formats import pictures
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.encoders import files
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import InvalidInput, NotFound, about
from riskmin.service.schemas.spec import Spec, Validation
from riskmin.service.targets import select
from riskmin.service.targets.examples import Examples
from riskmin.service.training.dependence import finding
from riskmin.service.training.dependence.finding import CacheFor
from riskmin.service.training.dependence.splitting import FOLDS, DealtFolds, Findings, as_asked, folds_of
from riskmin.service.training.planning import references
from riskmin.service.training.planning.distribution import ClusterSession
from riskmin.service.training.planning.guarantee import with_rows_aside
from riskmin.service.training.planning.translation import fit_settings, needs_one_scale, preparation, roles
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import ModelType, Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.split import Held
from riskmin.solvers.families import costs
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import FAMILIES

_STAYING_PACKED = (
    "This spec needs the genotypes unpacked, to eight bytes each. They stay packed for model linear with a "
    "convex loss, penalty l1, elastic_net or l2, lambda or C, solver auto, and scale none or standard."
)


class TrainingJob(NamedTuple):
    spec: Spec
    load: Callable[[str], Dataset]
    limits: Limits
    # A worker's. Without it, as in /train, the rows are not examined but taken to be as the spec says.
    cache_for: CacheFor | None = None
    only_checks: bool = False  # the plan will not be run, so it may lack what could not be refused

    def dataset(self, id: str, field: str) -> Dataset:
        try:
            return self.load(id)
        except NotFound as error:
            raise InvalidInput(error.code, f"{field}: {error.message}") from None


class Plan(NamedTuple):
    spec: Spec
    dataset: Dataset
    examples: Examples
    settings: FitSettings
    found: Findings
    job: TrainingJob
    folds: DealtFolds | None = None
    held_dataset: tuple[Dataset, Examples] | None = None
    validation: Validation | None = None  # with what the spec left open filled in
    rows: np.ndarray | None = None  # to train on, if time is too short for all
    warnings: tuple[Notice, ...] = ()
    is_distributed: bool = False  # it is planned for a cluster
    cluster: ClusterSession | None = None  # once the job has reached that
    fences: FencesByColumn | None = None  # only if outliers are pulled in

    @property
    def model_type(self) -> ModelType:
        return MODEL_TYPES[self.settings.family]

    @property
    def roles(self) -> Roles:
        """A column that the family's options name is meant to be a feature."""
        own = roles(self.spec, self.found.left_out)
        named = self.model_type.named_columns(self.settings).keys() - {own.group, own.time}
        return replace(own, use=(*own.use, *sorted(named)))

    @property
    def columns(self) -> list[Column]:
        """A table's, that are features."""
        return feature_columns(self.dataset, self.roles) if isinstance(self.dataset, TableDataset) else []

    @property
    def preparation(self) -> Preparation:
        return preparation(self.spec, self.settings, self.dataset)

    @property
    def encoding(self) -> str:
        """Plans that agree in this have the same features and weights."""
        return repr((self.roles, self.preparation, self.settings.is_unpenalised and [self.spec.reference]))

    @property
    def held(self) -> list[Held]:
        """By fold, without the outliers that were left out since the folds were dealt."""
        present = self.examples.row_weights > 0
        folds = (
            Held(rows[present[rows]], cases[present[rows]], barred)
            for rows, cases, barred in (self.folds.held if self.folds else ())
        )
        return [held for held in folds if len(held.rows)]

    def size(self) -> Size:
        return estimate(self.dataset, self.roles, self.preparation, len(self.examples.classes))


def make_plan(job: TrainingJob, dataset: Dataset, is_base: bool = False, has_cluster: bool = False) -> Plan:
    """A comparison's base holds rows out in any case, and is not made smaller for lack of time."""
    spec = job.spec
    examples, found = select(dataset, roles(spec), job.limits), as_asked(spec, dataset)
    plan = first_plan(spec, dataset, found.applied(examples), found, job)
    if job.cache_for:
        holds_out = is_base or _validates(plan) or FAMILIES[spec.model].draws_rows or bool(spec.guarantee)
        found = finding.examine(spec, dataset, plan.examples, plan.roles, found, holds_out, job.cache_for)
        plan = first_plan(spec, dataset, found.applied(examples), found, job)
    if spec.guarantee:
        found = with_rows_aside(spec.guarantee, examples, found, plan.settings.positive_code, spec.seed)
        plan = first_plan(spec, dataset, found.applied(examples), found, job)
    size = plan.size()
    is_spared = job.only_checks and not (is_base or has_cluster or spec.validation) and _has_room(plan, size)
    validated = _with_validation(plan) if (is_base or _validates(plan)) and not is_spared else plan

    if has_cluster and _may_be_distributed(plan):
        distributed = validated._replace(is_distributed=True)
        # One machine has solvers that hold fewer copies of the weights.
        if spec.distributed is True or fits_in_memory(distributed, size):
            return checked_for_memory(distributed, size)
    reduced = validated if is_base else within_time(validated, size)
    if reduced.rows is not None and reduced.folds:
        reduced = reduced._replace(folds=None, validation=None)
    # Lack of time may shrink a job, but lack of memory may not.
    return checked_for_memory(reduced if fits_in_memory(plan, size) else validated, size)


def first_plan(spec: Spec, dataset: Dataset, examples: Examples, found: Findings, job: TrainingJob) -> Plan:
    """Without validation, and before its costs are looked at."""
    model_type = MODEL_TYPES[spec.model]
    if advice := model_type.missing_library():
        raise Unsupported(advice)
    asked = replace(fit_settings(spec, dataset), tags=examples.labels.ndim == 2)
    settings = model_type.resolved(asked, len(examples.classes))
    plan = Plan(spec, dataset, examples, settings, found, job)
    _check_features(plan)
    if spec.reference:
        references.check(spec, dataset, plan.columns, plan.preparation, examples.classes)
    settings = examples.target.settings_for(spec, settings)
    named = {
        name: _feature_of(name, field, plan) for name, field in model_type.named_columns(settings).items()
    }
    first_names: dict[int, str] = {}
    for name, feature in named.items():
        if (first := first_names.setdefault(feature, name)) != name:
            raise Unsupported(f"{show(first)} and {show(name)} are the same column. Spell it in one way.")
    return plan._replace(settings=replace(settings, named=named))


def _may_be_distributed(plan: Plan) -> bool:
    try:
        if isinstance(plan.dataset, GenotypeDataset):
            raise Unsupported("a cluster takes tables and matrices, and not genotypes")
        if plan.preparation.encoder:
            raise Unsupported("an encoder runs on one machine")
        FAMILIES[plan.settings.family].check_shards(plan.settings)
    except Unsupported as error:
        if plan.spec.distributed is True:
            raise Unsupported(f'distributed: {error}. Change that, or set distributed to "auto".') from None
        return False
    return plan.spec.distributed is not False


def fits_in_memory(plan: Plan, size: Size) -> bool:
    return costs.memory(plan.settings, _in_memory(plan, size)) <= plan.job.limits.job_bytes


def _has_room(plan: Plan, size: Size) -> bool:
    """For the default folds, however they are dealt. A row that counts cases may be held in each."""
    most = _in_memory(plan, size)._replace(fits=1 + FOLDS, held_rows=FOLDS * size.rows)
    return costs.memory(plan.settings, most) <= plan.job.limits.job_bytes


def checked_for_memory(plan: Plan, size: Size) -> Plan:
    if fits_in_memory(plan, size):
        return plan
    message = costs.lack_of_memory(plan.settings, _in_memory(plan, size), plan.job.limits.job_bytes)
    is_unpacked = isinstance(plan.dataset, GenotypeDataset) and not size.is_packed
    raise Unsupported(f"{message} {_STAYING_PACKED}" if is_unpacked else message)


def _in_memory(plan: Plan, size: Size) -> Size:
    """What is held at once. Folds go down a path of lambdas together, and else take turns."""
    folds = plan.folds.held if plan.folds else []
    return size._replace(
        fits=1 + (len(folds) if plan.model_type.tunes(plan.settings) else min(len(folds), 1)),
        held_rows=plan.held_dataset[0].rows if plan.held_dataset else sum(len(held.rows) for held in folds),
        is_sharded=plan.is_distributed,
        feature_bytes=0 if plan.is_distributed else size.feature_bytes,
        encoder_bytes=ENCODERS[name].memory if (name := plan.preparation.encoder) else 0,
    )


def _feature_of(name: str, field: str, plan: Plan) -> int:
    """Where a column stands, for a family that takes raw columns."""
    if not isinstance(dataset := plan.dataset, TableDataset):
        if not (name.isascii() and name.isdecimal() and len(name) < 12 and int(name) < dataset.width):
            raise Unsupported(
                f"{field}: a matrix's columns are 0 to {dataset.width - 1}, and not {show(name)}."
            )
        return int(name)
    column = dataset.column(name, field)
    columns = [each for each in plan.columns if each.type != "text"]
    takes_levels = field in plan.model_type.fields_for_levels
    if column not in columns or column.type not in (
        "number",
        "date",
        *("category", "boolean") * takes_levels,
    ):
        kinds = "numbers, dates or categories" if takes_levels else "numbers or dates"
        raise Unsupported(f"{field}: column {show(name)} must be a feature, and hold {kinds}.")
    return TableFeatures.size(dataset, columns[: columns.index(column)], plan.preparation, 0).width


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
            "You can ask to keep it (`use`). If it holds short texts, change its type to text (`types`)."
        )
    if spec.text and not any(column.type == "text" for column in columns):
        raise Unsupported("text: no feature is a text column. Change a column's type to text (`types`).")
    if spec.encoder in ENCODERS:
        _check_encoder(plan)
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


def _check_encoder(plan: Plan) -> None:
    encoder, is_table = ENCODERS[str(plan.spec.encoder)], isinstance(plan.dataset, TableDataset)
    if encoder.reads != ("text" if is_table else "pictures"):
        others = show_all([name for name, each in ENCODERS.items() if each.reads != encoder.reads])
        raise Unsupported(
            f"encoder: {encoder.name} reads {encoder.reads}, and the dataset is a {plan.dataset.kind}. Leave "
            f"it out, or for {'text columns' if is_table else 'pictures'} take {others}."
        )
    if is_table and not any(column.type == "text" for column in plan.columns):
        raise Unsupported("encoder: no feature is a text column. Change a column's type to text (`types`).")
    if not is_table:
        check_pictures(plan)
    if not files.can_be_had(encoder):
        files.install(encoder)  # which refuses at once, and says what to do


def check_pictures(plan: Plan) -> None:
    """That an encoder can read them."""
    dataset, shape, image = plan.dataset, plan.preparation.image_shape, plan.settings.image
    if needs_one_scale(plan.settings) or (image and image.deskew):
        raise Unsupported(
            "encoder: model cnn, image.jitter and image.deskew work on pixels, and an encoder gives other "
            "features. Leave out one or the other."
        )
    if not (type(dataset) is MatrixDataset and shape and pictures.can_make(shape)):
        raise Unsupported(
            "encoder: the dataset's rows are not grey or RGB images. Upload pictures, or if the rows are "
            "pixels, give their height and width, and 3 for colour (`image.shape`)."
        )
    if (pixels := PixelRange.of(dataset)).scale is None:
        raise Unsupported(
            f"encoder: the pixels run from {pixels.low:g} to {pixels.high:g}, which does not show what black "
            "and white are. Upload them on a scale from 0 to 255, from 0 to 1 or from -1 to 1."
        )


def _validates(plan: Plan) -> bool:
    """Out-of-bag rows can stand in for folds, except in time."""
    spec, family = plan.spec, plan.model_type
    needs_scores = spec.calibrate or spec.chooses_threshold or (plan.settings.tags and spec.threshold is None)
    needs_scores = needs_scores or bool(spec.guarantee and spec.guarantee.error_rate)
    needs_folds = plan.found.split.times is not None if family.out_of_bag else needs_scores
    return bool(spec.validation or family.tunes(plan.settings) or needs_folds)


def _with_validation(plan: Plan) -> Plan:
    spec, dataset, examples, *_ = plan
    if not (validation := spec.validation) or validation.dataset_id is None:
        folds = folds_of(spec, dataset, examples, plan.found)
        return plan._replace(folds=folds, validation=folds.validation if folds.held else None)
    other = plan.job.dataset(validation.dataset_id, "validation.dataset_id")
    if isinstance(dataset, TableDataset):
        other = named_as(other, dataset.cells.column_names)
    with about("validation.dataset_id"):
        check_alike(dataset, plan.roles, other)
        held = examples.alike(other, roles(spec))
    return plan._replace(held_dataset=(other, held), validation=validation)
