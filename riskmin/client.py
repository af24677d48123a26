"""A client for a riskmin server. docs/clients.md has examples."""

import io
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx
import numpy as np

__all__ = ["Client", "Model", "RiskminError"]

Json = dict[str, Any]
DEFAULT_URL = "http://127.0.0.1:8000"
_RECONNECT_SECONDS = 120
_BATCH_BYTES, _BATCH_ROWS = 2**23, 100_000  # well within a server's default limits
_IS_JSON = {"Content-Type": "application/json"}


class RiskminError(Exception):
    """A refusal, a failed job or a server out of reach. `code` is stable; `status` is HTTP's, if any."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status


@dataclass(frozen=True)
class Model:
    """`info` is the API's Model."""

    client: "Client" = field(repr=False)
    id: str
    info: Json = field(repr=False)

    def predict(self, rows: Any, **options: Any) -> np.ndarray:
        """The labels for an array, a sparse matrix, a data frame or a list of instances."""
        return np.array(self.answers(rows, **options)["predictions"])

    def answers(self, rows: Any, **options: Any) -> Json:
        """The whole reply of /predict, which takes `threshold`, `keep` and `explain`."""
        head, answers = _dumps({"model_id": self.id, **options}).removesuffix("}"), Json()
        for batch in _batches(map(_dumps, _instances(rows))):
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
        """Upload and train. Give `labels` with an array, and `target=` or `labels` with a data frame."""
        if hasattr(data, "columns") and labels is not None:
            spec["target"] = "label"
            while spec["target"] in data.columns:
                spec["target"] += "_"
            data, labels = data.assign(**{spec["target"]: np.asarray(labels)}), None
        return self.train(dataset_id=self.upload(data, labels)["id"], **spec)

    def upload(self, data: Any, labels: Any = None, **options: Any) -> Json:
        """The Dataset made of a path, an open binary file, an array, a sparse matrix or a data frame."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()
        }
        with ExitStack() as stack:
            given = {"file": data} | ({} if labels is None else {"labels": labels})
            files = {name: _as_file(each, stack, name == "labels") for name, each in given.items()}
            return self.request("POST", "/datasets", files=files, data=form)

    def train(self, progress: Callable[[Json], None] = lambda event: None, **spec: Any) -> Model:
        """Run a job to its end; `lambda_` stands for `lambda`. KeyboardInterrupt cancels it."""
        spec = {name.removesuffix("_"): value for name, value in spec.items()}
        headers = _IS_JSON | {"Idempotency-Key": uuid.uuid4().hex}
        job = self.request("POST", "/train", content=_dumps(spec), headers=headers)
        try:
            job = self._follow(job["id"], progress)
        except KeyboardInterrupt:
            self.request("POST", f"/jobs/{job['id']}/cancel")
            raise
        if job["status"] != "succeeded":
            raise RiskminError(**job["error"] or {"code": "cancelled", "message": "The job was cancelled."})
        return self.model(job["model_id"])

    def model(self, id: str) -> Model:
        """By id or alias."""
        info = self.request("GET", f"/models/{quote(id, safe='')}")
        return Model(self, info["id"], info)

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
        seen, heard = 0, time.monotonic()
        while True:
            try:
                with self.stream("GET", f"/jobs/{id}/events", headers={"Last-Event-ID": str(seen)}) as reply:
                    for line in reply.iter_lines():
                        heard = time.monotonic()
                        if line.startswith("data:"):
                            if "status" in (event := json.loads(line[5:])):
                                return event
                            seen = event["seq"]
                            progress(event)
            except RiskminError as error:
                if (error.status or 500) < 500 or time.monotonic() - heard > _RECONNECT_SECONDS:
                    raise
            time.sleep(1)


def _as_file(data: Any, stack: ExitStack, are_labels: bool) -> tuple[str, IO[bytes]]:
    if isinstance(data, str | os.PathLike):
        data = stack.enter_context(Path(data).open("rb"))  # noqa: SIM115
    if hasattr(data, "read"):
        return Path(str(getattr(data, "name", "upload"))).name, data
    buffer = io.BytesIO()
    if hasattr(data, "columns") and not are_labels:
        from pyarrow import parquet

        parquet.write_table(_as_table(data), buffer)
        return "frame.parquet", buffer
    if hasattr(data, "tocsr"):
        from scipy import sparse

        sparse.save_npz(buffer, data.tocsr(), compressed=False)
        return "matrix.npz", buffer
    array = np.asarray(data)
    np.save(buffer, np.array(array.tolist()) if array.dtype == object else array, allow_pickle=False)
    return "array.npy", buffer


def _as_table(frame: Any) -> Any:
    import pyarrow as pa

    is_pandas = hasattr(frame, "iloc")
    return pa.Table.from_pandas(frame, preserve_index=False) if is_pandas else pa.table(frame)


def _instances(rows: Any) -> Iterable[Any]:
    if hasattr(rows, "columns"):
        return _as_table(rows).to_pylist()
    if hasattr(rows, "tocsr"):
        rows = rows.tocsr()
        ends = map(slice, rows.indptr[:-1], rows.indptr[1:])
        return ({"indices": rows.indices[own], "values": rows.data[own]} for own in ends)
    if isinstance(rows, np.ndarray):
        return (np.where(row == row, row, np.array(None)).ravel() for row in rows)
    return rows


def _dumps(value: Any) -> str:
    """Numpy's values become Python's, and dates become text."""
    return json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each))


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
