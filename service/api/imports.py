"""Routes for imports: uploads by address, for which the caller does not wait."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request, Response
from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.api.by_address import AddressedFiles
from riskmin.service.api.datasets import lender
from riskmin.service.api.parameters import Cursor, Limit, NamePart, TheBackend
from riskmin.service.backend import Backend
from riskmin.service.errors import Conflict, InvalidInput, UserError
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.datasets import Import, Upload
from riskmin.service.temporary import sweep_temporary

log = logging.getLogger(__name__)

_BEAT_SECONDS, _SWEEP_SECONDS = 0.25, 60


@asynccontextmanager
async def _sweeping(app: FastAPI) -> AsyncIterator[None]:
    """Of the files that a killed API left on this machine, where there may be no worker to do so."""
    backend, ended = app.state.backend, threading.Event()

    def sweep() -> None:
        while not ended.is_set():
            sweep_temporary()
            with suppress(OSError):
                backend.blobs.clear_scratch(backend.settings.orphan_seconds)
            ended.wait(min(backend.settings.orphan_seconds, _SWEEP_SECONDS))

    threading.Thread(target=sweep, name="sweeper", daemon=True).start()
    yield
    ended.set()


router = APIRouter(prefix="/imports", tags=["imports"], lifespan=_sweeping)


@router.post("", status_code=202, response_model=Import)
def start_import(
    upload: Annotated[Upload, Form(media_type="multipart/form-data")],
    backend: TheBackend,
    request: Request,
    response: Response,
) -> Any:
    """Like `POST /datasets` with a `uri`, but it answers as soon as the files are found."""
    if upload.uri is None:
        raise InvalidInput("invalid_request", "uri: an import needs one. Post a file to /datasets.")
    files = AddressedFiles(backend, upload, lender(backend, request.app.state.model_cache, upload.like))
    id = backend.imports.add(files.name, files.uri, files.size, backend.settings.lease_seconds)
    _Importer(backend, id, files).start()
    response.headers["Location"] = f"/imports/{id}"
    return backend.imports.get(id)


@router.get("", response_model=Page[Import])
def list_imports(
    backend: TheBackend, limit: Limit = 100, cursor: Cursor = None, name: NamePart = None
) -> Any:
    return backend.imports.page(limit, cursor, name)._asdict()


@router.get("/{id}", response_model=Import)
def get_import(id: str, backend: TheBackend) -> Any:
    return backend.imports.get(id)


@router.post("/{id}/cancel", response_model=Import)
def cancel_import(id: str, backend: TheBackend) -> Any:
    """One that has already ended stays as it is."""
    backend.imports.cancel(id)
    return backend.imports.get(id)


class _Importer:
    """One thread reads the files. Another renews the lease, stores progress and learns of a cancellation."""

    def __init__(self, backend: Backend, id: str, files: AddressedFiles) -> None:
        self._backend, self._id, self._files = backend, id, files
        self._done, self._ended = 0, threading.Event()

    def start(self) -> None:
        for work in (self._run, self._beat):
            threading.Thread(target=work, name="import", daemon=True).start()

    def _run(self) -> None:
        imports = self._backend.imports
        try:
            dataset_id = self._files.store(self._report)
            if not imports.succeed(self._id, dataset_id, self._files.size):
                self._backend.datasets.delete(dataset_id)
        except UserError as error:
            imports.fail(self._id, error.code, error.message)
        except OSError as error:
            imports.fail(
                self._id, "storage_unavailable", f"The server cannot use its storage: {error.strerror}."
            )
        except Exception:
            log.exception("The import %s failed", self._id)
            imports.fail(self._id, "internal_error", "The server failed. Its log has the cause.")
        finally:
            self._ended.set()

    def _report(self, done: int) -> None:
        if self._ended.is_set():
            raise Conflict("cancelled", "The import was cancelled.")
        self._done = done

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            with suppress(SQLAlchemyError):  # if that lasts, the lease runs out
                if not self._backend.imports.renew(
                    self._id, self._done, self._backend.settings.lease_seconds
                ):
                    self._ended.set()
