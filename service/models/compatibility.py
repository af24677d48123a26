"""Whether a program that calls one model can call another in its place."""

from collections.abc import Iterator

from service.data.features.matrix import MatrixFeatures
from service.data.levels import name_key
from service.data.messages import show_all
from service.models.trained import TrainedModel
from solvers.core.results import Notice
from solvers.core.settings import full_shape


def differences(old: TrainedModel, new: TrainedModel) -> Iterator[Notice]:
    for message in _of_inputs(old, new):
        yield Notice("other_inputs", message)
    if list(map(repr, old.classes)) != list(map(repr, new.classes)):  # in Python, True == 1
        message = (
            f"The new model has the classes {show_all(new.classes)}, and the old had {show_all(old.classes)}."
        )
        yield Notice("other_classes", message)


def _of_inputs(old: TrainedModel, new: TrainedModel) -> Iterator[str]:
    if _rows_taken(old) != _rows_taken(new):
        yield f"The new model takes {_rows_taken(new)}, and the old took {_rows_taken(old)}."
        return
    was, now = (each.encoder.image_shape and full_shape(each.encoder.image_shape) for each in (old, new))
    if was and was != now:
        yield f"The old model took images of the shape {list(was)}, and the new model does not."
    had, needs = _types(old), _types(new)
    if more := [name for name in needs if name not in had]:
        yield f"The new model needs inputs that the old did not: {show_all(more)}."
    # A category takes any plain value.
    if retyped := [name for name, kind in needs.items() if kind not in (had.get(name, kind), "category")]:
        yield f"The new model reads these inputs as another type: {show_all(retyped)}."
    if set(needs) == set(had) and list(needs) != list(had):
        yield "The new model has its inputs in another order, so it would misread instances that are arrays."


def _types(trained: TrainedModel) -> dict[str, str]:
    """By input. Vectors of two lengths are two types."""
    inputs = zip(trained.encoder.inputs, trained.encoder.public_inputs(), strict=True)
    return {name_key(name): f"{kind}{shown.get('length') or ''}" for (name, kind), shown in inputs}


def _rows_taken(trained: TrainedModel) -> str:
    source = trained.encoder.source
    return f"rows of {source.columns} numbers" if isinstance(source, MatrixFeatures) else "a table's rows"
