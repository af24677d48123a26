"""The level of each category that the others are compared with, and the class."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.columns.calendars import LEVELS
from riskmin.service.data.features.columns.group import MISSING_LEVEL
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.source import Preparation
from riskmin.service.data.messages import show, show_all
from riskmin.service.schemas.spec import Spec
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.folds import Factor, TrainingSet


def check(
    spec: Spec, dataset: Dataset, columns: list[Column], wanted: Preparation, classes: list[Label]
) -> None:
    for name, level in (spec.reference or {}).items():
        if not isinstance(dataset, TableDataset):
            raise Unsupported("reference: a matrix has no categories. Leave it out.")
        column, known = dataset.column(name, "reference"), list[Label]()
        if column == dataset.find(str(spec.target)):
            if len(known := classes) == 2:
                raise Unsupported("reference: of two classes, `positive` says which the odds are for.")
        elif column in columns and column.type in ("category", "boolean"):
            known = [MISSING_LEVEL if cell is None else cell for cell in dataset.coded(column.name)[0]]
        elif calendar := dict(wanted.calendars).get(column.name):
            known = [each for part in calendar.parts for each in LEVELS[part] if column in columns]
        if not known:
            raise Unsupported(
                f"reference: column {show(name)} must be a feature that has levels, or the target. To make "
                "numbers levels, change the column's type to category (`types`)."
            )
        if Levels(known).find(level) is None:
            raise Unsupported(f"reference: {show(name)} has no level {show(level)}, but {show_all(known)}.")


def stated(spec: Spec, dataset: Dataset, name: str | None, levels: Sequence[Label]) -> int | None:
    """The position among these of the spec's reference for a column."""
    for own, level in (spec.reference or {}).items():
        if isinstance(dataset, TableDataset) and dataset.find(own) == dataset.find(str(name)):
            return Levels(levels).find(level)
    return None


def levels_of(part: ColumnPart) -> list[Label]:
    """By feature."""
    return [*(part.levels or ()), MISSING_LEVEL][: part.width]


def factors(spec: Spec, dataset: Dataset, preprocessor: Preprocessor, data: TrainingSet) -> Iterator[Factor]:
    """By default the reference is the level of the most cases, other than the missing one."""
    source = preprocessor.source
    if not source.inputs or preprocessor.scale == "unit_rows":  # where a level's feature is not constant
        return
    cases = data.cases * (1.0 if data.split.copies is None else data.split.copies.astype(np.float64))
    totals = data.features.rmatvec(cases[:, None] / cases.sum())[:, 0]
    has_parts = np.array([each.type != "text" for each in source.inputs])[preprocessor.columns]
    for part in source.parts(np.flatnonzero(has_parts)):
        if part.levels is None or not (own := totals[part.features]).any():
            continue
        column = source.inputs[preprocessor.columns[part.first]]
        reference = stated(spec, dataset, column.name, levels_of(part))
        if reference is None or not own[reference]:
            named = own[: len(part.levels)]
            reference = int(np.argmax(named >= named.max() * (1 - 1e-9) if named.any() else own))
        value = float(own.sum()) if part.name is None or column.complete else None
        yield Factor(part.first + np.flatnonzero(own), part.first + reference, value)
