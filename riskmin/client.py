"""A client for a riskmin server. docs/clients.md has examples."""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self

from riskmin.answering import Answering, joined_warnings
from riskmin.connection import PAGE, Connection
from riskmin.payloads import (
    TEXT_COLUMN,
    are_texts,
    as_file,
    as_form,
    as_instances,
    companions,
    dumps,
    plain_keys,
    with_labels,
)
from riskmin.private_server import private_server
from riskmin.wire import IS_JSON, UPLOAD_OPTIONS, Json, RiskminError, is_address, url_path, warn

__all__ = ["Client", "Model", "RiskminError"]

_BATCH_BYTES, _BATCH_ROWS = 2**23, 100_000  # well within a server's default limits
_QUERY_BYTES = 4000  # proxies refuse long addresses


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

    def odds_ratios(self) -> Json:
        """Of a logistic regression without a penalty: the API's OddsRatios, with all its `items`."""
        return self._all_pages("odds_ratios")

    def levels(self) -> list[Json]:
        """The levels that training saw, for each input that is a category."""
        return list(self.client.items(f"{self._path}/levels"))

    def layout(self) -> Json:
        """The training table's `columns` in order, its `target` and its `decimal` mark."""
        return self.client.request("GET", f"{self._path}/layout")

    def unknown_labels(self, data: Any, labels: Any = None, **options: Any) -> list[Json]:
        """The labels in `data` that need a `label_map`, each with its `likely` class."""
        return self._examine("unknown_labels", data, labels, options)["items"]

    def curves(self) -> Json:
        """What each threshold gave on the held-out rows, and how far their probabilities came true."""
        return self.client.request("GET", f"{self._path}/curves")

    def held_out(self, worst: bool = False, limit: int | None = None) -> list[Json]:
        """The rows behind `validation`. With `worst`, the likeliest wrong labels come first."""
        path = url_path("models", self.info["id"], "held_out")  # one model's, even if an alias moves
        return list(islice(self.client.items(path, worst=worst, limit=min(limit or PAGE, PAGE)), limit))

    def importances(self, data: Any = None, labels: Any = None, **options: Any) -> list[Json]:
        """The columns, by how much shuffling each in `data` harms. Without data, as the model ranks them."""
        if data is None:
            return list(self.client.items(f"{self._path}/importances"))
        return super().importances(data, labels, **options)

    def export(
        self, path: str | os.PathLike[str] | None = None, format: str | None = None, encoder: bool = False
    ) -> bytes:
        """A bundle, or ONNX if `format` or the ending of `path` says so. It is also saved at `path`.

        With `encoder`, a bundle holds the model's encoder too, for a machine without a network.
        """
        format = format or ("onnx" if Path(path or "").suffix.lower() == ".onnx" else "bundle")
        query = {"format": format} | ({"encoder": "true"} if encoder else {})
        with self.client.stream("GET", f"{self._path}/export", params=query) as reply:
            content = reply.read()
        if path is not None:
            Path(path).write_bytes(content)
        return content

    def delete(self) -> None:
        self.client.request("DELETE", self._path)

    def answers(self, rows: Any, **options: Any) -> Json:
        """The whole reply of /predict. The keywords are that request's fields."""
        answers = Json()
        for batch in _batches(map(dumps, as_instances(rows)), _BATCH_BYTES, _BATCH_ROWS):
            # One model answers all the rows, even if an alias moves meanwhile. But only the alias logs them.
            id = self.id if "ids" in answers else answers.get("model_id", self.id)
            head = dumps({"model_id": id, **options}).removesuffix("}")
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
        return url_path("models", self.id)

    def _own_effects(self) -> Json:
        return self._all_pages("effects")

    def _all_pages(self, route: str) -> Json:
        path = url_path("models", self.info["id"], route)  # one model's, even if an alias moves
        first = self.client.request("GET", path, params={"limit": PAGE})
        rest = self.client.items(path, cursor=first["next"]) if first["next"] else ()
        return first | {"items": [*first["items"], *rest], "next": None}

    def _examine(self, route: str, data: Any, labels: Any, options: Json) -> Json:
        with self._dataset_id(data, labels, options) as id:
            content = dumps(plain_keys(options) | {"dataset_id": id})
            return self.client.request("POST", f"{self._path}/{route}", content=content, headers=IS_JSON)

    def _report(self, data: Any, labels: Any, by: str | None, options: Json) -> bytes:
        with ExitStack() as stack:
            query = {} if by is None else {"by": by}
            if data is not None:
                query["dataset_id"] = stack.enter_context(self._dataset_id(data, labels, options))
            return stack.enter_context(self.client.stream("GET", f"{self._path}/report", params=query)).read()

    @contextmanager
    def _dataset_id(self, data: Any, labels: Any, options: Json) -> Iterator[str]:
        """It takes the upload's options out of `options`."""
        upload_options = {name: options.pop(name) for name in UPLOAD_OPTIONS if name in options}
        with ExitStack() as stack:
            if not isinstance(data, dict):  # it is stored for this call alone
                upload_options.setdefault("like", self.id)
                data = self.client.upload(*self._labelled(data, labels), **upload_options)
                stack.callback(self.client.delete_dataset, data["id"])
            yield data["id"]


class Client(Connection):
    """By default, for RISKMIN_URL with the key in RISKMIN_API_KEY."""

    @classmethod
    @contextmanager
    def local(cls, data_dir: str | os.PathLike[str] | None = None) -> Iterator[Self]:
        """A client of a private server, which ends with the block. Without `data_dir`, so does its data."""
        with private_server(data_dir) as (url, key), cls(url, key, trust_env=False) as client:
            yield client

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
        In place of data, `source` names datasets to join, or `alias` a log, with `since` and `until`.
        """
        source = options.pop("source", None)
        if source is not None or options.get("alias") is not None:
            if data is not None or labels is not None:
                raise RiskminError("Give data, a `source` or an `alias`, and only one.", "invalid_request")
            ids = [source] if isinstance(source, str) else source or ()
            return self._post_form("/datasets", options, *(("source", id) for id in ids))
        if data is None or is_address(data):
            if labels is not None and not is_address(labels):
                raise RiskminError("With data by address, give the labels by address too.", "invalid_request")
            return self._import(as_form({"uri": data, "labels_uri": labels}) | as_form(options), progress)
        with ExitStack() as stack:
            given = {"file": data} | companions(data, labels, options.pop("variants", None))
            files = {name: as_file(each, stack, name == "labels") for name, each in given.items()}
            return self.request("POST", "/datasets", files=files, data=as_form(options))

    def retype(self, dataset_id: str, **options: Any) -> Json:
        """A new Dataset: a stored table, with other `types` or `missing_values`."""
        return self._post_form("/datasets", options | {"source": dataset_id})

    def rows(self, dataset_id: str, limit: int | None = 100) -> list[Any]:
        """A dataset's first rows, as the server read them."""
        pages = self.items(url_path("datasets", dataset_id, "rows"), limit=min(limit or PAGE, PAGE))
        return list(islice(pages, limit))

    def labels(self, dataset_id: str, target: str | None = None) -> list[Json]:
        """A dataset's distinct labels, each with its number of `rows`. A table needs a `target`."""
        return list(self.items(url_path("datasets", dataset_id, "labels"), target=target))

    def train(self, progress: Callable[[Json], None] = lambda event: None, **spec: Any) -> Model:
        """Run a job to its end; `lambda_` stands for `lambda`. KeyboardInterrupt cancels it."""
        spec = {name.removesuffix("_"): plain_keys(value) for name, value in spec.items()}
        return self.model(self._run("/train", spec, progress)["model_id"])

    def retrain(
        self,
        name: str,
        promote: bool = False,
        dataset_ids: Iterable[str] = (),
        progress: Callable[[Json], None] = lambda event: None,
    ) -> Json:
        """Train an alias's next model. The Job has its `comparison` with the live one, and `promoted`."""
        body = {"promote": promote, "dataset_ids": list(dataset_ids)}
        return self._run(url_path("aliases", name, "retrain"), body, progress)

    def _run(self, path: str, body: Json, progress: Callable[[Json], None]) -> Json:
        headers = IS_JSON | {"Idempotency-Key": uuid.uuid4().hex}
        job = self.request("POST", path, content=dumps(body), headers=headers)
        return self._follow(url_path("jobs", job["id"]), progress)

    def model(self, id: str) -> Model:
        """By id or alias. Nothing is asked of the server yet, so a predict-only key will do."""
        return Model(self, id)

    def compare(self, models: Iterable[Model | str], data: Any, labels: Any = None, **options: Any) -> Json:
        """Whether each model is better than the first. The data and `labels` are as in `Model.evaluate`."""
        ids = [each if isinstance(each, str) else each.id for each in models]
        if isinstance(models, str) or len(ids) < 2:
            raise RiskminError("Give a list of two models or more.", "invalid_request")
        with self.model(ids[0])._dataset_id(data, labels, options) as id:
            content = dumps(plain_keys(options) | {"model_ids": ids, "dataset_id": id})
            return self.request("POST", "/comparisons", content=content, headers=IS_JSON)

    def import_model(self, bundle: Any, name: str | None = None) -> Model:
        """Store a bundle as a new model. It is a path, an open binary file or the bytes themselves."""
        with ExitStack() as stack:
            file = ("model.riskmin", bundle) if isinstance(bundle, bytes) else as_file(bundle, stack, False)
            stored = self.request("POST", "/models", files={"file": file}, data=as_form({"name": name}))
        return self.model(stored["id"])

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
        self.request("DELETE", url_path("datasets", id))

    def delete_job(self, id: str) -> None:
        self.request("DELETE", url_path("jobs", id))

    def delete_alias(self, name: str) -> None:
        self.request("DELETE", url_path("aliases", name))

    def set_alias(
        self,
        name: str,
        model: Model | str | None = None,
        require_compatible: bool = True,
        log: Json | bool | None = None,
    ) -> Json:
        """Point `name` to a model. One that would misread the callers is refused, or else warned of.

        `log` is such as `{"key": "id", "days": 90}`, or False. Without a model, only that is changed.
        """
        id = model.id if isinstance(model, Model) else model
        body = {"model_id": id, "require_compatible": require_compatible} | (
            {} if log is None else {"log": log}
        )
        alias = self.request("PUT", url_path("aliases", name), json=body)
        warn(alias["warnings"])
        return alias

    def roll_back(self, name: str, undo: Model | str | None = None) -> Json:
        """Point an alias to the model before. With `undo`, only if it now points to that model."""
        given = {} if undo is None else {"undo": undo if isinstance(undo, str) else undo.id}
        alias = self.request("POST", url_path("aliases", name, "rollback"), params=given)
        warn(alias["warnings"])
        return alias

    def add_outcomes(self, name: str, outcomes: Any, labels: Any = None, **options: Any) -> Json:
        """Label an alias's logged rows. Return how many outcomes were `matched` and `unmatched`.

        Give ids and their `labels`; a list of `{"id", "label"}`; or a Dataset, a file or a data frame, with
        the keywords `key`, `target` and those of an upload.
        """
        path, counts = url_path("aliases", name, "outcomes"), Counter(matched=0, unmatched=0)
        if labels is not None:
            outcomes = [{"id": id, "label": label} for id, label in zip(outcomes, labels, strict=True)]
        if isinstance(outcomes, list | tuple):
            for batch in _batches(map(dumps, outcomes), _BATCH_BYTES, _BATCH_ROWS):
                body = f'{{"outcomes":[{",".join(batch)}]{"," * bool(options)}{dumps(options)[1:]}'
                counts.update(self.request("POST", path, content=body, headers=IS_JSON))
            return dict(counts)
        with ExitStack() as stack:
            if not isinstance(outcomes, dict):  # it is stored for this call alone
                reading = {each: options.pop(each) for each in UPLOAD_OPTIONS if each in options}
                outcomes = self.upload(outcomes, **reading)
                stack.callback(self.delete_dataset, outcomes["id"])
            elif "kind" not in outcomes:
                return self.add_outcomes(name, outcomes.keys(), outcomes.values(), **options)
            return self.request("POST", path, json=options | {"dataset_id": outcomes["id"]})

    def logged_rows(self, name: str, ids: Any = None, limit: int | None = 100) -> list[Json]:
        """What an alias has logged, newest first; or only the rows with these ids."""
        if (wanted := None if ids is None else _as_ids(ids)) == []:
            return []
        rows = self.items(url_path("aliases", name, "log"), id=wanted, limit=min(limit or PAGE, PAGE))
        return list(islice(rows, limit))

    def erase_log(self, name: str, ids: Any = None) -> None:
        """Erase all that an alias has logged, or only the rows with these ids."""
        path = url_path("aliases", name, "log")
        if ids is None:
            self.request("DELETE", path)
            return
        for batch in filter(None, _batches(_as_ids(ids), _QUERY_BYTES, PAGE)):
            self.request("DELETE", path, params={"id": batch})

    def monitor(
        self, name: str, period: str = "day", limit: int | None = None, model_id: str | None = None
    ) -> list[Json]:
        """An alias's volume, drift and figures in each period that has logged rows, newest first.

        With `model_id`, only the rows that this model answered count.
        """
        path = url_path("aliases", name, "monitor")
        periods = self.items(path, period=period, model_id=model_id, limit=min(limit or PAGE, PAGE))
        return list(islice(periods, limit))

    def alias_history(self, name: str) -> list[Json]:
        return list(self.items(url_path("aliases", name, "history")))


def _as_ids(ids: Any) -> list[str]:
    """A query has only text, in which 17.0 would not be 17."""
    listed = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    return [each if isinstance(each, str) else str(each).removesuffix(".0") for each in listed]


def _batches(instances: Iterable[str], most_bytes: int, most: int) -> Iterator[list[str]]:
    batch, size = list[str](), 0
    for instance in instances:
        if batch and (size + len(instance) > most_bytes or len(batch) == most):
            yield batch
            batch, size = [], 0
        batch.append(instance)
        size += len(instance)
    yield batch


def _extended(answers: Json, more: Json) -> Json:
    if more["model_id"] != answers["model_id"] or more.keys() != answers.keys():
        message = f"The alias was changed after {len(answers['predictions'])} of the rows. Ask again."
        raise RiskminError(message, "alias_moved")
    for name in ("ids", "predictions", "scores", "probabilities", "sets", "top", "explanations"):
        if more.get(name):
            answers[name] += more[name]
    for name, values in more.get("kept", {}).items():
        answers["kept"][name] += values
    answers["warnings"] = joined_warnings(answers["warnings"], more["warnings"])
    return answers
