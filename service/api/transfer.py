"""Routes that take a model away, and bring one in."""

import tempfile
from collections.abc import Iterator
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict, Field

from riskmin.service.api.model_cache import TheModels
from riskmin.service.api.parameters import Id, TheBackend
from riskmin.service.api.pools import HEAVY
from riskmin.service.errors import InvalidInput
from riskmin.service.models import bundles
from riskmin.service.models.onnx_export import as_onnx
from riskmin.service.schemas.common import Body, Name
from riskmin.service.schemas.models import Model

router = APIRouter(prefix="/models", tags=["models"])


class BundleUpload(Body):
    model_config = ConfigDict(strict=False)  # a form holds only text

    file: UploadFile = Field(description="A bundle, from GET /models/{id}/export.")
    name: Name | None = Field(None, description="Default: the name in the bundle.", examples=[""])


class Download(StreamingResponse):
    media_type = "application/octet-stream"


@router.post("", status_code=201, response_model=Model, dependencies=[HEAVY])
def import_model(
    form: Annotated[BundleUpload, Form(media_type="multipart/form-data")],
    backend: TheBackend,
    response: Response,
) -> Any:
    """It gets a new id. Nothing in the file is run, and every array is checked."""
    trained, about = bundles.read(form.file.file, backend.limits)
    id = backend.models.add_imported(trained, about | ({"name": form.name} if form.name else {}))
    response.headers["Location"] = f"/models/{id}"
    return backend.models.get(id)


def _scratch_file() -> Iterator[IO[bytes]]:
    """It is closed once the reply has been sent."""
    with tempfile.TemporaryFile() as file:
        yield file


@router.get("/{id}/export", response_class=Download, status_code=200, dependencies=[HEAVY])
def export_model(
    id: Id,
    models: TheModels,
    backend: TheBackend,
    file: Annotated[IO[bytes], Depends(_scratch_file)],
    kind: Annotated[Literal["bundle", "onnx"], Query(alias="format")] = "bundle",
    encoder: Annotated[
        bool, Query(description="Put the model's encoder, if it has one, in the bundle.")
    ] = False,
) -> Response:
    """A bundle, for another riskmin server or for use without one; or an ONNX graph, for other runtimes."""
    if encoder and kind == "onnx":
        raise InvalidInput("invalid_request", "encoder: only a bundle can hold one. Leave out format=onnx.")
    model = models.profiled(id)
    if kind == "onnx":
        file.write(as_onnx(model.trained))
    else:
        bundles.write(bundles.Bundle(model.trained, backend.models.as_trained(model.id)), file, encoder)
    name = model.id + (".onnx" if kind == "onnx" else bundles.SUFFIX)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    file.seek(0)  # which flushes, so that a full disk shows before the reply begins
    return Download(iter(lambda: file.read(2**20), b""), headers=headers)
