"""A client for a riskmin server. docs/clients.md has examples."""

import json
import os
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx
import numpy as np
from httpx_sse import EventSource

from riskmin.payloads import TEXT_COLUMN, are_texts, as_file, as_instances, dumps, plain_keys, with_labels

__all__ = ["Client", "Model", "RiskminError"]

Json = dict[str, Any]
DEFAULT_URL = "http://127.0.0.1:8000"
_RECONNECT_SECONDS = 120
_BATCH_BYTES, _BATCH_ROWS = 2**23, 100_000  # well within a server's default limits
UPLOAD_OPTIONS = (
    *("format", "encoding", "delimiter", "decimal", "header", "skip_rows", "sheet"),
    *("column_names", "missing_values", "types", "date_order", "like"),
)
_IS_JSON = {"Content-Type": "application/json"}


class RiskminError(Exception):
    """A refusal, a failed job or a server out of reach. `code` is stable; `status` is HTTP's, if any."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


class Model:
    """If `id` is an alias, this is whichever model the alias names at the time."""

    def __init__(self, client: "Client", id: str) -> None:
        self.client, self.id, self._info = client, id, Json()

    def __repr__(self) -> str:
        return f"Model(id={self.id!r})"

    @property
    def info(self) -> Json:
        """The API's Model."""
        if self._info.get("id") != self.id:
            self._info = self.client.request("GET", f"/models/{quote(self.id, safe='')}")
        return self._info

    def leaderboard(self) -> list[Json]:
        """All that `model="auto"` or `search` tried, best first."""
        return self.client.request("GET", f"/models/{quote(self.id, safe='')}/leaderboard")["items"]

    def predict(self, rows: Any, **options: Any) -> np.ndarray:
        """The labels for an array, a sparse matrix, a data frame, or a list of texts or instances."""
        answers = self.answers(rows, **options)
        _warn(answers["warnings"])
        return np.array(answers["predictions"])

    def answers(self, rows: Any, **options: Any) -> Json:
        """The whole reply of /predict, which takes `threshold`, `keep` and `explain`."""
        answers = Json()
        for batch in _batches(map(dumps, as_instances(rows))):
            # One model answers all the rows, even if an alias moves meanwhile.
            head = dumps({"model_id": answers.get("model_id", self.id), **options}).removesuffix("}")
            body = f'{head},"instances":[{",".join(batch)}]}}'
            try:
                reply = self.client.request("POST", "/predict", content=body, headers=_IS_JSON)
            except RiskminError as error:
                if answers:  # the server counts from the start of this request
                    error.args = (f"Counting from row {len(answers['predictions'])}: {error}",)
                raise
            answers = _extended(answers, reply) if answers else reply
        return answers


class Client:
    """By default, for RISKMIN_URL with the key in RISKMIN_API_KEY."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self.url = url or os.environ.get("RISKMIN_URL") or DEFAULT_URL
        key = api_key or os.environ.get("RISKMIN_API_KEY")
        headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
        with self._explained():
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=httpx.Timeout(None, connect=10)
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def fit(self, data: Any, labels: Any = None, **spec: Any) -> Model:
        """Upload and train. The keywords are a spec's fields and the upload's options.

        Give `labels` with an array or a list of texts, and `target=` or `labels` with a data frame.
        """
        options = {name: spec.pop(name) for name in UPLOAD_OPTIONS if name in spec}
        if are_texts(data):
            options.setdefault("types", {TEXT_COLUMN: "text"})
        if labels is not None and (labelled := with_labels(data, labels)):
            (data, spec["target"]), labels = labelled, None
        dataset = self.upload(data, labels, **options)
        model = self.train(dataset_id=dataset["id"], **spec)
        _warn(dataset["warnings"] + model.info["warnings"])
        return model

    def upload(self, data: Any, labels: Any = None, **options: Any) -> Json:
        """The Dataset made of a path, an open binary file, an array, a sparse matrix or a data frame."""
        form = {
            name: value if isinstance(value, str) else dumps(value)
            for name, value in options.items()
            if value is not None
        }
        with ExitStack() as stack:
            given = {"file": data} | ({} if labels is None else {"labels": labels})
            files = {name: as_file(each, stack, name == "labels") for name, each in given.items()}
            return self.request("POST", "/datasets", files=files, data=form)

    def train(self, progress: Callable[[Json], None] = lambda event: None, **spec: Any) -> Model:
        """Run a job to its end; `lambda_` stands for `lambda`. KeyboardInterrupt cancels it."""
        spec = {name.removesuffix("_"): plain_keys(value) for name, value in spec.items()}
        headers = _IS_JSON | {"Idempotency-Key": uuid.uuid4().hex}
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

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Any route's JSON reply. The options are httpx's."""
        with self.stream(method, path, **options) as reply:
            return json.loads(reply.read() or "null")

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """Likewise, for a reply that is read as it comes."""
        with self._explained(), self._http.stream(method, path, **options) as reply:
            if not reply.is_success:
                fault = {"type": "http_error", "detail": f"{self.url} answered {reply.status_code}."}
                if reply.headers.get("content-type") == "application/problem+json":
                    fault = json.loads(reply.read())
                raise RiskminError(
                    fault["detail"], fault["type"].removeprefix("urn:riskmin:"), reply.status_code
                )
            yield reply

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.TransportError, httpx.InvalidURL, json.JSONDecodeError) as error:
            raise RiskminError(f"No riskmin server answers at {self.url}: {error}", "unreachable") from None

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
                if (error.status or 500) < 500 or time.monotonic() - last_connected > _RECONNECT_SECONDS:
                    raise
            time.sleep(1)


def _warn(notices: list[Json]) -> None:
    for notice in notices:
        warnings.warn(notice["message"], stacklevel=3)


def _batches(instances: Iterable[str]) -> Iterator[list[str]]:
    batch, size = list[str](), 0
    for instance in instances:
        if batch and (size + len(instance) > _BATCH_BYTES or len(batch) == _BATCH_ROWS):
            yield batch
            batch, size = [], 0
        batch.append(instance)
        size += len(instance)
    yield batch


def _extended(answers: Json, more: Json) -> Json:
    for name in ("predictions", "scores", "probabilities", "explanations"):
        if more.get(name):
            answers[name] += more[name]
    for name, values in more.get("kept", {}).items():
        answers["kept"][name] += values
    answers["warnings"] += [each for each in more["warnings"] if each not in answers["warnings"]]
    return answers
