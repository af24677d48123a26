"""Routes for datasets."""

import shutil
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from starlette.formparsers import MultiPartParser

from riskmin.service.api import example
from riskmin.service.api.model_cache import ModelCache, TheModels
from riskmin.service.api.parameters import DELETING, Brief, Cursor, Id, Limit, Listing, TheBackend
from riskmin.service.api.pools import HEAVY
from riskmin.service.backend import Backend
from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.again import read_again
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.labels import counted_labels
from riskmin.service.data.datasets.listing import page_of_labels, page_of_rows
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.errors import NotFound, about
from riskmin.service.jobs import gathering
from riskmin.service.jobs.importing import AddressedFiles
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.datasets import Dataset, LabelCount, Origin, Upload

router = APIRouter(prefix="/datasets")


async def _turn(request: Request) -> AsyncIterator[None]:
    """Files by address may take hours, and so have turns of their own."""
    async with nullcontext() if (await request.form()).get("uri") else request.app.state.heavy.turn():
        yield


_TURN = Depends(_turn, scope="function")
UploadForm = Annotated[Upload, Form(media_type="multipart/form-data")]
Target = Annotated[
    str | None,
    Query(description="A table's label column.", openapi_examples={example.ID: {"value": example.TARGET}}),
]


@router.post("", status_code=201, response_model=Dataset, tags=["datasets"], dependencies=[_TURN])
def upload_dataset(upload: UploadForm, backend: TheBackend, models: TheModels, response: Response) -> Any:
    """Only `file` is needed. With no file at hand, go on: the dataset `example` is always there."""
    if upload.source:
        id = _add_again(backend, upload.sources, upload)
    elif upload.alias:
        with about("alias"):
            trained = models.get(backend.aliases.get(upload.alias)["model_id"]).trained
        origin = Origin.model_validate(upload.model_dump(include={"alias", "since", "until"}, warnings=False))
        id = backend.datasets.commit(gathering.of_log(backend, origin, trained, upload.name or upload.alias))
    elif upload.uri:  # this thread goes on if the caller hangs up
        like = like_dataset(backend, models, upload.like)
        id = backend.datasets.commit(AddressedFiles(backend, upload, like).draft())
    else:
        id = _add_file(backend, models, upload)
    response.headers["Location"] = f"/datasets/{id}"
    return backend.datasets.get(id)


@router.get("", response_model=Page[Dataset], tags=["datasets"])
def list_datasets(backend: TheBackend, listing: Listing, brief: Brief = False) -> Any:
    items, following = backend.datasets.page(**listing)
    return {"items": [each | {"columns": []} for each in items] if brief else items, "next": following}


@router.get("/{id}", response_model=Dataset, tags=["datasets"])
def get_dataset(id: Id, backend: TheBackend) -> Any:
    return backend.datasets.get(example.dataset_id(backend, id))


@router.get("/{id}/rows", response_model=Page[dict[str, Any]], tags=["datasets"])
def list_rows(id: Id, backend: TheBackend, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """As they were read, each in the form of an instance. A page of wide rows has fewer than `limit`."""
    rows, following = page_of_rows(example.load_dataset(backend, id), cursor or 0, limit)
    return {"items": rows, "next": following}


@router.get("/{id}/labels", response_model=Page[LabelCount], tags=["datasets"], dependencies=[HEAVY])
def list_labels(
    id: Id, backend: TheBackend, target: Target = None, limit: Limit = 100, cursor: Cursor = None
) -> Any:
    """The distinct labels, in the order of a model's `classes`. A cell of several tags counts as one."""
    labels = counted_labels(example.load_dataset(backend, id), target, backend.limits)
    items, following = page_of_labels(labels, cursor or 0, limit)
    return {"items": items, "next": following}


@router.delete("/{id}", status_code=204, tags=[DELETING])
def delete_dataset(id: Id, backend: TheBackend) -> None:
    """Its models stay. While an unfinished job uses it, this is a 409."""
    backend.datasets.delete(example.dataset_id(backend, id))


def _add_file(backend: Backend, models: ModelCache, upload: Upload) -> str:
    like = like_dataset(backend, models, upload.like)
    filename = upload.file.filename or "upload"
    with backend.blobs.scratch() as folder:
        file = _on_disk(upload.file, folder / "file")
        labels = _on_disk(upload.labels, folder / "labels") if upload.labels else None
        variants = _on_disk(upload.variants, folder / "variants") if upload.variants else None
        files = Files.uploaded(file, filename, upload.options(), backend.limits, like, labels, variants)
        files.is_spare = True
        return backend.datasets.add(read(files), upload.name or filename)


def _add_again(backend: Backend, sources: list[str], upload: Upload) -> str:
    with about("source"):
        names = [backend.datasets.get(example.dataset_id(backend, id))["name"] for id in sources]
    name, options = upload.name or " + ".join(dict.fromkeys(names))[:500], upload.options()
    if len(sources) > 1:
        return backend.datasets.commit(gathering.joined(backend, sources, options.types, name))
    table = read_again(backend.datasets.load(sources[0]), options, backend.limits)
    return backend.datasets.add(table, name, origin=Origin(sources=sources).model_dump())


def like_dataset(backend: Backend, models: ModelCache, name: str | None) -> stored.Dataset | None:
    """What `like` names: a dataset, or a model, which remembers how its own was read."""
    if name is None:
        return None
    with suppress(NotFound):
        return example.load_dataset(backend, name)
    try:
        model = models.get(name)
    except NotFound as error:
        raise NotFound(error.code, f"like: there is no dataset or model {name!r}.") from None
    like = model.trained.as_like()
    # An old model's dataset knows more, if it is still there.
    if isinstance(like, TableDataset) and not like.cells.num_columns:
        with suppress(NotFound):
            return backend.datasets.load(backend.models.get(model.id)["dataset_id"])
    return like


def _on_disk(upload: UploadFile, path: Path) -> Path:
    """A copy at `path`, unless it is large, and so in a temporary file for which the system has a name."""
    if (upload.size or 0) > MultiPartParser.spool_max_size:
        upload.file.flush()
        with suppress(OSError), (own := Path(f"/proc/self/fd/{upload.file.fileno()}")).open("r+b"):
            return own
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file, 2**20)
    return path
