"""A model's inputs and outputs as tensors, which its ONNX graph and the Open Inference Protocol share."""

from typing import Literal, NamedTuple

from riskmin.service.models.trained import TrainedModel

ElementType = Literal["string", "bool", "int64", "float", "double"]

_OUTPUTS = ("label", "scores", "probabilities")


class Tensor(NamedTuple):
    name: str
    type: ElementType
    width: int | None  # the shape is [rows, width], or without one [rows]


def inputs(trained: TrainedModel) -> list[Tensor]:
    """In the order of a table's inputs. A column that has an output's name gets an underscore after it."""
    source = trained.preprocessor.source
    if not source.inputs:
        return [Tensor("X", "float", source.columns)]
    taken, tensors = {*_OUTPUTS, *(column.name for column in source.inputs)}, []
    for column in source.inputs:
        name = column.name
        if name in _OUTPUTS or not name:
            while name in taken or not name:
                name += "_"
            taken.add(name)
        is_numeric = column.type in ("number", "date", "vector")
        tensors.append(Tensor(name, "double" if is_numeric else "string", column.length))
    return tensors


def outputs(trained: TrainedModel) -> list[Tensor]:
    model, kind = trained.model, trained.target.guarantee and trained.target.guarantee.kind
    label_types: dict[type, ElementType] = {str: "string", bool: "bool", int: "int64", float: "double"}
    return [
        Tensor("label", "bool", model.classes)
        if model.tags
        else Tensor("label", label_types[type(trained.classes[0])], None),
        Tensor("scores", "double", model.score_count),
        *[Tensor("probabilities", "double", model.classes)] * model.has_probabilities,
        *[Tensor("answered", "bool", None)] * (kind == "error_rate"),  # a tensor has no null
        *[Tensor("sets", "bool", model.classes)] * (kind == "sets"),
    ]
