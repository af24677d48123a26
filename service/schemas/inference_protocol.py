"""The JSON of the Open Inference Protocol."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from riskmin.service.schemas.common import Body

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "BF16",
    "FP32",
    "FP64",
    "BYTES",
]
Parameters = dict[str, Any] | None  # open, since clients and gateways add their own


class RequestedOutput(Body):
    name: str
    parameters: Parameters = None


class InputTensor(Body):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**64)]] = Field(max_length=32, fail_fast=True)
    datatype: Datatype
    parameters: Parameters = None
    data: list[Any] | None = Field(None, description="Row after row, flat or nested.")


class InferenceRequest(Body):
    id: str | None = None
    model_name: str | None = Field(None, description="Some clients send it. The path names the model.")
    parameters: Parameters = None
    inputs: list[InputTensor] = Field(fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = None


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="The model's id.")
    id: str | None = None
    parameters: dict[str, str] = Field(description="`classes` and any `warnings`, each as JSON in a string.")
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ProtocolError(BaseModel):
    error: str
