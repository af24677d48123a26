"""The routes under /v2."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response

from riskmin.service.api import bodies, example, predict
from riskmin.service.api.inference_protocol import inputs, message, outputs
from riskmin.service.api.model_cache import Loaded
from riskmin.service.api.parameters import TheBackend
from riskmin.service.api.pools import while_connected
from riskmin.service.data.messages import show
from riskmin.service.encoders import running
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import NotFound
from riskmin.service.schemas.inference_protocol import (
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ProtocolError,
    ServerMetadata,
)

router = APIRouter(
    prefix="/v2",
    tags=["v2"],
    responses={"default": {"description": "A failure", "model": ProtocolError}},
)

Name = Annotated[
    str, Path(description="A model's id or alias.", openapi_examples={example.ID: {"value": example.ID}})
]

_ANY_VERSION = "1"  # what clients ask for when they must name one
_EXAMPLE = [
    {"name": name, "shape": [1, 1], "datatype": "FP64", "data": [value]}
    for name, value in example.instance().items()
]


@router.post("/models/{name}/versions/{version}/infer", include_in_schema=False)
@router.post(
    "/models/{name}/infer",
    response_model=InferenceResponse,
    responses={200: {"content": {"application/octet-stream": {}}}},
    openapi_extra=bodies.documented(InferenceRequest, example={"inputs": _EXAMPLE}),
)
async def infer(name: Name, request: Request) -> Response:
    """The answers of `/predict`, from tensors and as tensors."""
    state, content = request.app.state, await message.received(request)

    def parsed() -> message.Message:
        return message.parse(content, request.headers, state.backend.settings.max_json_bytes)

    def answered(loaded: Loaded, asked: message.Message) -> Response:
        _check_version(request, loaded)
        chosen = outputs.chosen(asked.request, loaded)
        key = inputs.take_key(asked, loaded)
        body = inputs.as_prediction(asked, loaded.trained, state.backend.limits)
        instances = body.instances or []
        keys = inputs.keys(asked, key, len(instances)) if key else None
        answers = predict.answer(state, loaded, instances, body, keys)
        reply = outputs.reply(name, asked.request.id, answers, chosen)
        state.recorder.add(loaded, answers)
        return reply

    is_small = len(content) <= predict.SMALL_BYTES and "content-encoding" not in request.headers
    if is_small and (loaded := state.model_cache.peek(name)):
        asked = parsed()
        most_rows = max((each.shape[0] for each in asked.request.inputs if each.shape), default=0)
        if predict.is_quick(loaded.trained, most_rows) and not inputs.takes_pictures(asked, loaded.trained):
            return answered(loaded, asked)
    pool = None if is_small else predict.batch_pool(state, content)
    return await while_connected(request, lambda: answered(state.model_cache.get(name), parsed()), pool)


@router.get("/", include_in_schema=False)
@router.get("", response_model=ServerMetadata)
async def server_metadata(request: Request) -> Any:
    return {"name": "riskmin", "version": request.app.version, "extensions": ["binary_tensor_data"]}


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    """The process is alive."""
    return {"live": True}


@router.get("/health/ready")
def server_ready(backend: TheBackend) -> dict[str, bool]:
    """The database answers, so models can be found. Unlike `/ready`, this needs no worker. Else a 503."""
    backend.models.page(limit=1)
    return {"live": True, "ready": True}


@router.get("/models/{name}/versions/{version}", include_in_schema=False)
@router.get("/models/{name}", response_model=ModelMetadata)
def model_metadata(name: Name, request: Request) -> Any:
    """The tensors that the model takes and gives."""
    loaded = request.app.state.model_cache.get(name)
    _check_version(request, loaded)
    return {
        "name": name,
        "versions": [_ANY_VERSION, loaded.id],
        "platform": "riskmin",
        "inputs": list(map(outputs.described, inputs.offered(loaded.trained))),
        "outputs": list(map(outputs.described, outputs.available(loaded))),
    }


@router.get("/models/{name}/versions/{version}/ready", include_in_schema=False)
@router.get("/models/{name}/ready")
def model_ready(name: Name, request: Request) -> dict[str, str | bool]:
    """Loads the model. A 404 if there is none, and a 409 if its encoder cannot be had."""
    _check_version(request, loaded := request.app.state.model_cache.get(name))
    for encoder in loaded.trained.preprocessor.encoders:
        running.load(ENCODERS[encoder])
    return {"name": name, "ready": True}


def _check_version(request: Request, loaded: Loaded) -> None:
    version = request.path_params.get("version", _ANY_VERSION)
    if version not in (_ANY_VERSION, loaded.id):
        raise NotFound(
            "model_not_found", f"There is no version {show(version)}. The name now stands for {loaded.id}."
        )
