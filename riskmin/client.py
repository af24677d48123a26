"""A client for a riskmin server. docs/clients.md has examples."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, Self
from urllib.parse import quote

import httpx
from httpx_sse import EventSource

from riskmin.model import Model
from riskmin.payloads import (
    TEXT_COLUMN,
    are_texts,
    as_file,
    as_form,
    companions,
    dumps,
    plain_keys,
    with_labels,
)
from riskmin.private_server import private_server
from riskmin.wire import IS_JSON, UPLOAD_OPTIONS, Json, RiskminError, is_address, warn

__all__ = ["Client", "Model", "RiskminError"]

DEFAULT_URL = "http://127.0.0.1:8000"
_RECONNECT_SECONDS = 120
_POLL_SECONDS = 0.5  # at most, between two questions about an import
_SILENCE_SECONDS = 20  # after which such a question is asked on a new connection
_PAGE = 1000  # items


class Client:
    """By default, for RISKMIN_URL with the key in RISKMIN_API_KEY."""

    def __init__(self, url: str | None = None, api_key: str | None = None, *, trust_env: bool = True) -> None:
        self.url = url or os.environ.get("RISKMIN_URL") or DEFAULT_URL
        key = api_key or os.environ.get("RISKMIN_API_KEY")
        headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
        with self._explained():
            self._http = httpx.Client(
                base_url=self.url,
                headers=headers,
                timeout=httpx.Timeout(None, connect=10),
                trust_env=trust_env,
            )

    @classmethod
    @contextmanager
    def local(cls, data_dir: str | os.PathLike[str] | None = None) -> Iterator[Self]:
        """A client of a private server, which ends with the block. Without `data_dir`, so does its data."""
        with private_server(data_dir) as (url, key), cls(url, key, trust_env=False) as client:
            yield client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def fit(self, data: Any = None, labels: Any = None, **spec: Any) -> Model:
        """Upload and train. The keywords are a spec's fields and the upload's options.

        Give `labels` with an array or a list of texts, and `target=` or `labels` with a data frame.
        """
        options = {name: spec.pop(name) for name in (*UPLOAD_OPTIONS, "uri") if name in spec}
        if are_texts(data):
            options.setdefault("types", {TEXT_COLUMN: "text"})
        if labels is not None and (labelled := with_labels(data, labels)):
            (data, spec["target"]), labels = labelled, None
        dataset = self.upload(data, labels, **options)
        model = self.train(dataset_id=dataset["id"], **spec)
        warn(dataset["warnings"] + model.info["warnings"])
        return model

    def upload(
        self,
        data: Any = None,
        labels: Any = None,
        progress: Callable[[Json], None] = lambda state: None,
        **options: Any,
    ) -> Json:
        """The Dataset made of a file, a folder of pictures, an array, a sparse matrix or a data frame.

        Or of an address such as `s3://bucket/shards`. Then `progress` is called with the Import as it goes.
        """
        if data is None or is_address(data):
            if labels is not None and not is_address(labels):
                raise RiskminError("With data by address, give the labels by address too.", "invalid_request")
            given = as_form({"uri": data, "labels_uri": labels}) | as_form(options)
            return self._import(given, progress)
        with ExitStack() as stack:
            given = {"file": data} | companions(data, labels, options.pop("variants", None))
            files = {name: as_file(each, stack, name == "labels") for name, each in given.items()}
            return self.request("POST", "/datasets", files=files, data=as_form(options))

    def retype(self, dataset_id: str, **options: Any) -> Json:
        """A new Dataset: a stored table, with other `types` or `missing_values`."""
        fields = {name: (None, value) for name, value in as_form(options | {"source": dataset_id}).items()}
        return self.request("POST", "/datasets", files=fields)

    def rows(self, dataset_id: str, limit: int | None = 100) -> list[Any]:
        """A dataset's first rows, as the server read them."""
        pages = self.items(_path("datasets", dataset_id, "rows"), limit=min(limit or _PAGE, _PAGE))
        return list(islice(pages, limit))

    def train(self, progress: Callable[[Json], None] = lambda event: None, **spec: Any) -> Model:
        """Run a job to its end; `lambda_` stands for `lambda`. KeyboardInterrupt cancels it."""
        spec = {name.removesuffix("_"): plain_keys(value) for name, value in spec.items()}
        headers = IS_JSON | {"Idempotency-Key": uuid.uuid4().hex}
        job = self.request("POST", "/train", content=dumps(spec), headers=headers)
        try:
            job = self._follow(job["id"], progress)
        except KeyboardInterrupt:
            self.request("POST", f"/jobs/{job['id']}/cancel")
            raise
        if job["status"] != "succeeded":
            raise RiskminError(**job["error"] or {"code": "cancelled", "message": "The job was cancelled."})
        return self.model(job["model_id"])

    def model(self, id: str) -> Model:
        """By id or alias. Nothing is asked of the server yet, so a predict-only key will do."""
        return Model(self, id)

    def import_model(self, bundle: Any, name: str | None = None) -> Model:
        """Store a bundle as a new model. It is a path, an open binary file or the bytes themselves."""
        with ExitStack() as stack:
            file = ("model.riskmin", bundle) if isinstance(bundle, bytes) else as_file(bundle, stack, False)
            return self.model(
                self.request("POST", "/models", files={"file": file}, data=as_form({"name": name}))["id"]
            )

    def datasets(self, **filters: str | None) -> list[Json]:
        """Newest first, like the next three. The keywords are the list's filters, such as `name`."""
        return list(self.items("/datasets", **filters))

    def jobs(self, **filters: str | None) -> list[Json]:
        return list(self.items("/jobs", **filters))

    def models(self, **filters: str | None) -> list[Json]:
        return list(self.items("/models", **filters))

    def aliases(self, **filters: str | None) -> list[Json]:
        return list(self.items("/aliases", **filters))

    def delete_dataset(self, id: str) -> None:
        self.request("DELETE", _path("datasets", id))

    def delete_job(self, id: str) -> None:
        self.request("DELETE", _path("jobs", id))

    def delete_alias(self, name: str) -> None:
        self.request("DELETE", _path("aliases", name))

    def set_alias(self, name: str, model: Model | str, require_compatible: bool = True) -> Json:
        """Point `name` to a model. One that would misread the callers is refused, or else warned of."""
        id = model if isinstance(model, str) else model.id
        body = {"model_id": id, "require_compatible": require_compatible}
        alias = self.request("PUT", _path("aliases", name), json=body)
        warn(alias["warnings"])
        return alias

    def roll_back(self, name: str, undo: Model | str | None = None) -> Json:
        """Point an alias to the model before. With `undo`, only if it now points to that model."""
        given = {} if undo is None else {"undo": undo if isinstance(undo, str) else undo.id}
        alias = self.request("POST", _path("aliases", name, "rollback"), params=given)
        warn(alias["warnings"])
        return alias

    def alias_history(self, name: str) -> list[Json]:
        return list(self.items(_path("aliases", name, "history")))

    def items(self, path: str, **parameters: Any) -> Iterator[Any]:
        """Any list's items. Each page is asked for when it is needed."""
        given = {"limit": _PAGE} | {name: value for name, value in parameters.items() if value is not None}
        while True:
            page = self.request("GET", path, params=given)
            yield from page["items"]
            if page["next"] is None:
                return
            given["cursor"] = page["next"]

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Any route's JSON reply. The options are httpx's."""
        with self.stream(method, path, **options) as reply:
            return json.loads(reply.read() or "null")

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """Likewise, for a reply that is read as it comes."""
        while True:
            with self._explained(), self._http.stream(method, path, **options) as reply:
                if reply.is_success:
                    yield reply
                    return
                fault = {"type": "http_error", "detail": f"{self.url} answered {reply.status_code}."}
                if reply.headers.get("content-type") == "application/problem+json":
                    fault = json.loads(reply.read())
            if (code := fault["type"].removeprefix("urn:riskmin:")) != "server_busy":
                raise RiskminError(fault["detail"], code, reply.status_code)
            time.sleep(float(reply.headers["retry-after"]))  # nothing was done, so it is safe to ask again

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.TransportError, httpx.InvalidURL, json.JSONDecodeError) as error:
            raise RiskminError(f"No riskmin server answers at {self.url}: {error}", "unreachable") from None

    def _import(self, fields: dict[str, str], progress: Callable[[Json], None]) -> Json:
        """The Dataset, once the import has ended. KeyboardInterrupt cancels it."""
        state = self.request("POST", "/imports", files={name: (None, text) for name, text in fields.items()})
        path, pause, last_connected = _path("imports", state["id"]), 0.01, time.monotonic()
        try:
            while True:
                try:
                    state, last_connected = (
                        self.request("GET", path, timeout=_SILENCE_SECONDS),
                        time.monotonic(),
                    )
                    progress(state)
                    if state["status"] == "succeeded":
                        return self.request(
                            "GET", _path("datasets", state["dataset_id"]), timeout=_SILENCE_SECONDS
                        )
                    if state["status"] != "running":
                        break
                except RiskminError as error:
                    if not _may_pass(error, last_connected):
                        raise
                time.sleep(pause := min(1.5 * pause, _POLL_SECONDS))
        except KeyboardInterrupt:
            self.request("POST", f"{path}/cancel")
            raise
        raise RiskminError(**state["error"] or {"code": "cancelled", "message": "The import was cancelled."})

    def _follow(self, id: str, progress: Callable[[Json], None]) -> Json:
        """The job once it has ended. A stream that breaks is resumed after its last event."""
        seen, last_connected = "0", time.monotonic()
        while True:
            try:
                with self.stream("GET", f"/jobs/{id}/events", headers={"Last-Event-ID": seen}) as reply:
                    try:
                        for event in EventSource(reply).iter_sse():
                            if event.event == "end":
                                return event.json()
                            if event.event == "progress":
                                seen = event.id
                                progress(event.json())
                    finally:  # not at each event, since a queued job has none for a long time
                        last_connected = time.monotonic()
            except RiskminError as error:
                if not _may_pass(error, last_connected):
                    raise
            time.sleep(1)


def _may_pass(error: RiskminError, last_connected: float) -> bool:
    """Whether to try again: the server or the way to it has failed, and not for long."""
    return (error.status or 500) >= 500 and time.monotonic() - last_connected <= _RECONNECT_SECONDS


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)
