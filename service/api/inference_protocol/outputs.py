"""A prediction, as the reply to an inference request."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response

from riskmin.service.api.inference_protocol import elements
from riskmin.service.api.inference_protocol.message import JSON_LENGTH
from riskmin.service.api.model_cache import Loaded
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput
from riskmin.service.models import signature
from riskmin.service.models.answers import Answers
from riskmin.service.models.signature import Tensor
from riskmin.service.schemas.inference_protocol import InferenceRequest, Parameters, RequestedOutput
from riskmin.solvers.core.decisions import UNANSWERED

Chosen = dict[Tensor, bool]  # in the reply's order, and whether each is to be binary

_IDS = Tensor("ids", "string", None)
# Triton's other extensions, which would change what an output holds or where it goes.
_REFUSED = ("classification", "shared_memory_region")


def described(tensor: Tensor, rows: int = -1) -> dict[str, Any]:
    shape = [rows] if tensor.width is None else [rows, tensor.width]
    return {"name": tensor.name, "datatype": elements.DATATYPES[tensor.type], "shape": shape}


def available(loaded: Loaded) -> list[Tensor]:
    return signature.outputs(loaded.trained) + [_IDS] * bool(loaded.log and loaded.log.is_on)


def chosen(request: InferenceRequest, loaded: Loaded) -> Chosen:
    offered, found = {each.name: each for each in available(loaded)}, Chosen()
    by_default = _flag(request.parameters, "binary_data_output", False)
    for output in request.outputs or [RequestedOutput(name=name) for name in offered]:
        if output.name not in offered:
            raise _bad_output(output, f"is not one of the model's, which are {show_all(list(offered))}")
        if offered[output.name] in found:
            raise _bad_output(output, "is asked for twice")
        if refused := [name for name in _REFUSED if (output.parameters or {}).get(name)]:
            raise _bad_output(
                output, f"has the parameter {show(refused[0])}, which this server does not support"
            )
        found[offered[output.name]] = _flag(output.parameters, "binary_data", by_default)
    if "answered" in offered and offered["label"] in found and offered["answered"] not in found:
        message = 'Output "label" is guaranteed only where "answered" is true. Ask for that too.'
        raise InvalidInput("bad_tensor", message)
    return found


def reply(name: str, id: str | None, answers: Answers, outputs: Chosen) -> Response:
    entries, binary = [], []
    for tensor, is_binary in outputs.items():
        entry, values = described(tensor, len(answers.scores)), _values(answers, tensor)
        if is_binary:
            binary.append(elements.to_binary(values, entry["datatype"]))
            entry["parameters"] = {"binary_data_size": len(binary[-1])}
        else:
            entry["data"] = values.tolist() if values.dtype == object else values
        entries.append(entry)
    fields = {"model_name": name, "model_version": answers.model_id} | ({} if id is None else {"id": id})
    head = orjson.dumps(
        fields | {"parameters": _parameters(answers), "outputs": entries}, option=orjson.OPT_SERIALIZE_NUMPY
    )
    if not binary:
        return Response(head, media_type="application/json")
    headers = {JSON_LENGTH: str(len(head))}
    return Response(b"".join([head, *binary]), headers=headers, media_type="application/octet-stream")


def _values(answers: Answers, tensor: Tensor) -> np.ndarray:
    if tensor == _IDS and answers.ids:
        return np.array(answers.ids(slice(None)), object)
    if tensor.name == "sets":
        return answers.rule.sets(answers.trained.model, answers.scores).ravel()
    if tensor.name == "answered":
        return np.concatenate(answers.codes) != UNANSWERED
    if tensor.name == "label":
        codes = np.concatenate(answers.codes)
        if answers.rule.min_probability is not None:  # the likeliest class stands in for a null
            codes = answers.trained.model.decide(answers.scores)
        return codes.ravel() if tensor.width else np.array(answers.trained.classes, object)[codes]
    figures = answers.scores if tensor.name == "scores" else answers.probabilities(slice(None))
    return np.asarray(figures, np.float64).ravel()


def _parameters(answers: Answers) -> dict[str, str]:
    """The protocol allows no array here, so each is JSON in a string."""
    lists = {"classes": answers.trained.classes, "warnings": [each.shown() for each in answers.warnings]}
    return {name: orjson.dumps(items).decode() for name, items in lists.items() if items}


def _flag(parameters: Parameters, name: str, default: bool) -> bool:
    value = (parameters or {}).get(name, default)
    if not isinstance(value, bool):
        raise InvalidInput("invalid_request", f"parameters: {name} is {show(value)}. Give true or false.")
    return value


def _bad_output(output: RequestedOutput, problem: str) -> InvalidInput:
    return InvalidInput("bad_tensor", f"Output {show(output.name)} {problem}.")
