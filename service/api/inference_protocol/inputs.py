"""An inference request, as the request to /predict that asks the same."""

from typing import Any

import numpy as np

from riskmin.service.api import bodies
from riskmin.service.api.inference_protocol import elements
from riskmin.service.api.inference_protocol.elements import bad_input
from riskmin.service.api.inference_protocol.message import Message
from riskmin.service.api.model_cache import Loaded
from riskmin.service.api.predict import check_row_count
from riskmin.service.data.cells import dates
from riskmin.service.data.cells.levels import respellings
from riskmin.service.data.features.source import Input
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.models import ids, signature
from riskmin.service.models.signature import Tensor
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.inference_protocol import InputTensor, Parameters
from riskmin.service.schemas.predictions import PredictRequest

_PICTURES = Tensor("image", "string", 1)
_PASSED_ON = ("threshold", "positive")
# No output could carry what these ask for.
_REFUSED = ("min_probability", "keep", "explain", "explain_from", "top_k")
_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "M8[D]").astype(int).tolist()
_MICROSECONDS_A_DAY = 86_400 * 10**6


def offered(trained: TrainedModel) -> list[Tensor]:
    """A model of images takes both pictures and pixels, but pixels would be too few for an encoder."""
    return [_PICTURES] if trained.preprocessor.encodes_pictures else signature.inputs(trained)


def as_prediction(message: Message, trained: TrainedModel, limits: Limits) -> PredictRequest:
    wanted = signature.inputs(trained)
    if has_pictures := takes_pictures(message, trained):
        wanted = [_PICTURES]
    pairs = list(zip(_in_order(message.request.inputs, wanted), wanted, strict=True))
    rows = _row_count(*pairs[0])
    check_row_count(rows, limits)
    kinds = [kind for _, kind in trained.preprocessor.inputs] or [""]
    for (given, own), kind in zip(pairs, kinds, strict=True):
        if (count := _row_count(given, own)) != rows:
            raise bad_input(given.name, f"has {count} rows, and {show(wanted[0].name)} has {rows}")
        if own.type != "string" and {"BYTES": "date", "BOOL": "number"}.get(given.datatype, kind) != kind:
            raise bad_input(given.name, f"is {given.datatype}, and the model takes numbers there")
    request = _without_instances(message.request.parameters)
    if has_pictures:
        request.instances = [{_PICTURES.name: each} for each in _elements(message, pairs[0][0])]
    elif trained.preprocessor.inputs:
        inputs = zip(pairs, trained.preprocessor.source.inputs, strict=True)
        columns = [_cells(message, *pair, column) for pair, column in inputs]
        request.instances = list(map(list, zip(*columns, strict=True)))
    else:
        ((given, own),) = pairs
        request.instances = _in_rows(_elements(message, given), own)
    return request


def take_key(message: Message, loaded: Loaded) -> InputTensor | None:
    """Remove the log's key from the inputs, unless the model takes it too. The log need not be on."""
    key, given = loaded.log and loaded.log.key, message.request.inputs
    if not key or ids.place_in_inputs(loaded.trained, key) is not None:
        return None
    tensor = next((each for each in given if each.name == key), None)
    if tensor and len(given) > 1:
        given.remove(tensor)
        return tensor
    return None


def keys(message: Message, tensor: InputTensor, rows: int) -> list[Any]:
    if tensor.shape not in ([rows], [rows, 1]):
        raise bad_input(tensor.name, f"has the shape {tensor.shape}, and the log's key takes [{rows}, 1]")
    return _elements(message, tensor)


def takes_pictures(message: Message, trained: TrainedModel) -> bool:
    """Whether the request has pictures in base64, in place of their pixels."""
    names = [each.name for each in message.request.inputs]
    return bool(trained.preprocessor.source.image_shape) and _PICTURES.name in names and "X" not in names


def _without_instances(parameters: Parameters) -> PredictRequest:
    parameters = parameters or {}
    if refused := [name for name in _REFUSED if name in parameters]:
        raise InvalidInput("unsupported", f"parameters: only /predict takes {show_all(refused)}.")
    fields = {name: parameters[name] for name in _PASSED_ON if name in parameters}
    return bodies.validated(PredictRequest, fields | {"model_id": "", "instances": []})


def _in_order(given: list[InputTensor], wanted: list[Tensor]) -> list[InputTensor]:
    found: dict[str, InputTensor | None] = dict.fromkeys(each.name for each in wanted)
    names = [tensor.name for tensor in given]
    new = {} if found.keys() >= set(names) else respellings(names, found)
    for tensor in given:
        if (name := new.get(tensor.name, tensor.name)) not in found:
            raise bad_input(tensor.name, f"is not one of the model's, which are {show_all(list(found))}")
        if found[name]:
            raise bad_input(tensor.name, "is given twice")
        found[name] = tensor
    if absent := [name for name, tensor in found.items() if tensor is None]:
        raise InvalidInput("bad_tensor", f"The request lacks the inputs {show_all(absent)}.")
    return [tensor for tensor in found.values() if tensor]


def _row_count(given: InputTensor, own: Tensor) -> int:
    """With one dimension, a tensor is a column if the model takes one value a row, and else a single row."""
    match given.shape:
        case [rows, own.width]:
            return rows
        case [rows] if own.width == 1:
            return rows
        case [own.width]:
            return 1
    raise bad_input(given.name, f"has the shape {given.shape}, and the model takes [-1, {own.width}]")


def _elements(message: Message, given: InputTensor) -> list[Any]:
    binary = message.binary.get(given.name)
    return elements.from_json(given) if binary is None else elements.from_binary(given, binary)


def _cells(message: Message, given: InputTensor, own: Tensor, column: Input) -> list[Any]:
    """One for each row, with None for what is missing."""
    values = [None if each != each or each == "" else each for each in _elements(message, given)]
    if column.type == "vector":
        return _in_rows(values, own)
    are_days = column.type == "date" and given.datatype != "BYTES"
    return _as_dates(values, given.name, column.offset) if are_days else values


def _in_rows(values: list[Any], own: Tensor) -> list[list[Any]]:
    width = own.width or 1
    return [values[start : start + width] for start in range(0, len(values), width)]


def _as_dates(days: list[Any], name: str, offset: int) -> list[str | None]:
    for day in days:
        if day is not None and not _FIRST_DAY <= day <= _LAST_DAY:
            raise bad_input(name, f"counts days since 1970, and {show(day)} is outside the years 1 to 9999")
    known = np.array([day or 0 for day in days], np.float64)
    moments = np.round(known * _MICROSECONDS_A_DAY).astype(np.int64).astype("M8[us]")
    texts = dates.spelled(moments, np.full(len(days), offset))
    return [None if day is None else text for day, text in zip(days, texts, strict=True)]
