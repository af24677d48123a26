"""Whether a program that calls one model can call another in its place."""

from collections.abc import Iterator

from riskmin.service.data.cells.amounts import PERCENT
from riskmin.service.data.cells.levels import name_key, respellings
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.genotypes import GenotypeFeatures
from riskmin.service.data.features.pictures import PictureFeatures
from riskmin.service.data.messages import show_all
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape


def differences(old: TrainedModel, new: TrainedModel) -> Iterator[Notice]:
    for message in _of_inputs(old, new):
        yield Notice("other_inputs", message)
    if old.model.tags == new.model.tags:
        yield from new.target.differences(old.target)
    else:
        now, was = ("a list of tags" if each.model.tags else "one class" for each in (new, old))
        yield Notice("other_classes", f"The new model answers {now}, and the old answered {was}.")
    has_threshold = old.model.tags or len(old.classes) == 2
    if old.model.has_probabilities and not new.model.has_probabilities:
        message = "Only the old model has probabilities, which callers may read or set a `threshold` on."
        yield Notice("other_threshold", f"{message} Train the new one with calibration (`calibrate`).")
    elif new.model.has_probabilities and not old.model.has_probabilities and has_threshold:
        message = "Only the new model has probabilities. A caller's `threshold` would be on another scale."
        yield Notice("other_threshold", message)


def _of_inputs(old: TrainedModel, new: TrainedModel) -> Iterator[str]:
    if _rows_taken(old) != _rows_taken(new):
        yield f"The new model takes {_rows_taken(new)}, and the old took {_rows_taken(old)}."
        return
    was, now = (
        each.preprocessor.source.image_shape and full_shape(each.preprocessor.source.image_shape)
        for each in (old, new)
    )
    if was and was != now:
        yield f"The old model took images of the shape {list(was)}, and the new model does not."
    sources = old.preprocessor.source, new.preprocessor.source
    variants = [each.variants for each in sources if isinstance(each, GenotypeFeatures) and each.variants]
    if len(variants) == 2 and variants[0] != variants[1]:
        yield "The new model has other variants or alleles, or has them in another order."
    ranges = [each.pixel_range for each in sources if isinstance(each, PictureFeatures)]
    if was and len({each.scale for each in ranges if each and each.scale}) > 1:
        yield "The new model's pixels are on another scale."
    had, needs = _types(old), _types(new)
    renamed = respellings(had, needs)
    had = {renamed.get(name, name): kind for name, kind in had.items()}
    if more := [name for name in needs if name not in had]:
        yield f"The new model needs inputs that the old did not: {show_all(more)}."
    if fewer := [name for name in had if name not in needs]:
        yield f"The new model lacks {show_all(fewer)}, so rows without column names would no longer fit."
    # A category takes any plain value.
    if retyped := [name for name, kind in needs.items() if kind not in (had.get(name, kind), "category")]:
        yield f"The new model reads these inputs as another type: {show_all(retyped)}."
    if set(needs) == set(had) and list(needs) != list(had):
        yield "The new model has its inputs in another order, so it would misread rows without column names."
    if misread := list(_in_other_notation(old, new)):
        yield f"The new model reads these inputs in another unit or date order: {show_all(misread)}."


def _in_other_notation(old: TrainedModel, new: TrainedModel) -> Iterator[str]:
    tables = [table for each in (old, new) if isinstance(table := each.as_like(), TableDataset)]
    shared = {name for name, _ in old.preprocessor.inputs}
    for name, _ in new.preprocessor.inputs if len(tables) == 2 else ():
        was, now = (table.notations[name].unit if name in table.notations else None for table in tables)
        orders = {table.date_orders.get(name) for table in tables}
        # A plain number is taken for an amount, but 12% is not 12.
        if name in shared and (orders == {"dmy", "mdy"} or (was != now and (was or now == PERCENT))):
            yield name


def _types(trained: TrainedModel) -> dict[str, str]:
    """By input. Vectors of two lengths are two types."""
    inputs = zip(trained.preprocessor.inputs, trained.preprocessor.source.public_inputs(), strict=True)
    return {name_key(name): f"{kind}{shown.get('length') or ''}" for (name, kind), shown in inputs}


def _rows_taken(trained: TrainedModel) -> str:
    source = trained.preprocessor.source
    return "a table's rows" if source.inputs else f"rows of {source.columns} numbers"
