"""The client's view of a model on a server."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from riskmin.answering import Answering, joined_warnings
from riskmin.payloads import as_instances, dumps, plain_keys
from riskmin.wire import IS_JSON, UPLOAD_OPTIONS, Json, RiskminError

if TYPE_CHECKING:
    from riskmin.client import Client

_BATCH_BYTES, _BATCH_ROWS = 2**23, 100_000  # well within a server's default limits


class Model(Answering):
    """If `id` is an alias, this is whichever model the alias names at the time."""

    def __init__(self, client: "Client", id: str) -> None:
        self.client, self.id, self._info = client, id, Json()

    def __repr__(self) -> str:
        return f"Model(id={self.id!r})"

    @property
    def info(self) -> Json:
        """The API's Model."""
        if self._info.get("id") != self.id:
            self._info = self.client.request("GET", self._path)
        return self._info

    def leaderboard(self) -> list[Json]:
        """All that `model="auto"` or `search` tried, best first."""
        return list(self.client.items(f"{self._path}/leaderboard"))

    def coefficients(self, limit: int | None = 100) -> list[Json]:
        """A linear model's largest weights. With `limit=None`, all that are not zero."""
        return list(islice(self.client.items(f"{self._path}/coefficients"), limit))

    def levels(self) -> list[Json]:
        """The levels that training saw, for each input that is a category."""
        return list(self.client.items(f"{self._path}/levels"))

    def curves(self) -> Json:
        """What each threshold gave on the held-out rows, and how far their probabilities came true."""
        return self.client.request("GET", f"{self._path}/curves")

    def importances(self, data: Any = None, labels: Any = None, **options: Any) -> list[Json]:
        """The columns, by how much shuffling each in `data` harms. Without data, by what trees gained."""
        if data is None:
            return list(self.client.items(f"{self._path}/importances"))
        return super().importances(data, labels, **options)

    def export(self, path: str | os.PathLike[str] | None = None, format: str | None = None) -> bytes:
        """A bundle, or ONNX if `format` or the ending of `path` says so. It is also saved at `path`."""
        format = format or ("onnx" if Path(path or "").suffix.lower() == ".onnx" else "bundle")
        with self.client.stream("GET", f"{self._path}/export", params={"format": format}) as reply:
            content = reply.read()
        if path is not None:
            Path(path).write_bytes(content)
        return content

    def delete(self) -> None:
        self.client.request("DELETE", self._path)

    def answers(self, rows: Any, **options: Any) -> Json:
        """The whole reply of /predict. The keywords are that request's fields."""
        answers = Json()
        for batch in _batches(map(dumps, as_instances(rows))):
            # One model answers all the rows, even if an alias moves meanwhile.
            head = dumps({"model_id": answers.get("model_id", self.id), **options}).removesuffix("}")
            body = f'{head},"instances":[{",".join(batch)}]}}'
            try:
                reply = self.client.request("POST", "/predict", content=body, headers=IS_JSON)
            except RiskminError as error:
                if answers:  # the server counts from the start of this request
                    error.args = (f"Counting from row {len(answers['predictions'])}: {error}",)
                raise
            answers = _extended(answers, reply) if answers else reply
        return answers

    @property
    def _path(self) -> str:
        return f"/models/{quote(self.id, safe='')}"

    def _examine(self, route: str, data: Any, labels: Any, options: Json) -> Json:
        upload_options = {name: options.pop(name) for name in UPLOAD_OPTIONS if name in options}
        body = {name: plain_keys(value) for name, value in options.items()}
        with self._stored(data, labels, upload_options) as id:
            content = dumps(body | {"dataset_id": id})
            return self.client.request("POST", f"{self._path}/{route}", content=content, headers=IS_JSON)

    @contextmanager
    def _stored(self, data: Any, labels: Any, options: Json) -> Iterator[str]:
        """The id of a dataset. One that is uploaded for the purpose is deleted afterwards."""
        if isinstance(data, dict):
            yield data["id"]
            return
        options = {"like": self.id} | options
        id = self.client.upload(*self._labelled(data, labels), **options)["id"]
        try:
            yield id
        finally:
            self.client.delete_dataset(id)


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
    for name in ("predictions", "scores", "probabilities", "top", "explanations"):
        if more.get(name):
            answers[name] += more[name]
    for name, values in more.get("kept", {}).items():
        answers["kept"][name] += values
    answers["warnings"] = joined_warnings(answers["warnings"], more["warnings"])
    return answers
