"""The body of an inference request: a JSON object, and after it the data of any binary tensors."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

from fastapi import HTTPException, Request

from riskmin.service.api import bodies
from riskmin.service.api.inference_protocol.elements import bad_input
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.service.schemas.inference_protocol import InferenceRequest, InputTensor

JSON_LENGTH = "Inference-Header-Content-Length"

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


class Message(NamedTuple):
    request: InferenceRequest
    binary: dict[str, memoryview]  # by the input's name


async def received(request: Request) -> bytes:
    # A page on another origin can post a form's types unasked, but not with a header of its choice.
    # Triton's client names no type at all. A script that does likewise gives its Origin away to the Guard.
    is_form = request.headers.get("content-type", "").lower().startswith(_FORM_TYPES)
    if is_form and JSON_LENGTH not in request.headers:
        raise HTTPException(415, "Send a JSON body, with the header Content-Type: application/json.")
    return await request.body()


def parse(content: bytes, headers: Mapping[str, str], most_bytes: int) -> Message:
    content = _unpacked(content, headers.get("content-encoding", "identity").lower(), most_bytes)
    stated = headers.get(JSON_LENGTH, str(len(content)))
    if not (stated.isascii() and stated.isdigit() and len(stated) < 20 and int(stated) <= len(content)):
        raise InvalidInput(
            "bad_request", f"{JSON_LENGTH} is {show(stated)}, and the body has {len(content)} bytes."
        )
    request = bodies.parse(InferenceRequest, content[: int(stated)])
    rest, binary = memoryview(content)[int(stated) :], {}
    for tensor in request.inputs:
        if (size := _binary_size(tensor, len(rest))) is not None:
            binary[tensor.name], rest = rest[:size], rest[size:]
    if rest:
        raise InvalidInput("bad_request", f"The body ends with {len(rest)} bytes that belong to no input.")
    return Message(request, binary)


def _binary_size(tensor: InputTensor, left: int) -> int | None:
    size = (tensor.parameters or {}).get("binary_data_size")
    if (size is None) == (tensor.data is None):
        raise bad_input(tensor.name, "needs exactly one of `data` and the parameter `binary_data_size`")
    if size is not None and not (type(size) is int and 0 <= size <= left):
        raise bad_input(
            tensor.name, f"has the binary_data_size {show(size)}, and {left} bytes are left for it"
        )
    return size


def _unpacked(content: bytes, encoding: str, most_bytes: int) -> bytes:
    if encoding == "identity":
        return content
    if encoding not in _WINDOW_BITS:
        raise HTTPException(415, f"Content-Encoding is {show(encoding)}. Use gzip, deflate or none.")
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        content = stream.decompress(content, most_bytes + 1)
    except zlib.error as error:
        raise InvalidInput("bad_request", f"The body is not in the encoding {encoding}: {error}.") from None
    if len(content) > most_bytes:
        raise TooLarge(
            "body_too_large",
            f"Unpacked, the body is over {most_bytes} bytes, the limit RISKMIN_MAX_JSON_BYTES.",
        )
    if not stream.eof or stream.unused_data:
        raise InvalidInput("bad_request", f"The body is not exactly one whole {encoding} stream.")
    return content
