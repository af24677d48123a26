"""Routes for imports: uploads by address, for which the caller does not wait."""

import threading
from typing import Any

from fastapi import APIRouter, Response

from riskmin.service.api.datasets import UploadForm, like_dataset
from riskmin.service.api.model_cache import TheModels
from riskmin.service.api.parameters import Cursor, InName, Limit, TheBackend
from riskmin.service.errors import InvalidInput
from riskmin.service.jobs.attempt import attempt
from riskmin.service.jobs.importing import AddressedFiles
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.datasets import Import

router = APIRouter(prefix="/imports", tags=["imports"])


@router.post("", status_code=202, response_model=Import)
def start_import(upload: UploadForm, backend: TheBackend, models: TheModels, response: Response) -> Any:
    """Like `POST /datasets` with a `uri`, but it answers as soon as the files are found."""
    if upload.uri is None:
        raise InvalidInput("invalid_request", "uri: an import needs one. Post a file to /datasets.")
    files = AddressedFiles(backend, upload, like_dataset(backend, models, upload.like))
    claim = backend.imports.begin(files.name, files.uri, files.size, backend.settings.lease_seconds)
    threading.Thread(target=attempt, args=[backend, claim, files], name="import", daemon=True).start()
    response.headers["Location"] = f"/imports/{claim.job_id}"
    return backend.imports.get(claim.job_id)


@router.get("", response_model=Page[Import])
def list_imports(backend: TheBackend, limit: Limit = 100, cursor: Cursor = None, name: InName = None) -> Any:
    return backend.imports.page(limit, cursor, name)


@router.get("/{id}", response_model=Import)
def get_import(id: str, backend: TheBackend) -> Any:
    return backend.imports.get(id)


@router.post("/{id}/cancel", response_model=Import)
def cancel_import(id: str, backend: TheBackend) -> Any:
    """One that has already ended stays as it is."""
    backend.imports.cancel(id)
    return backend.imports.get(id)
