"""What a model gives for rows, whether it is on a server or in a bundle."""

import json
import os
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from riskmin.payloads import with_labels
from riskmin.wire import UPLOAD_OPTIONS, Json, RiskminError, warn

_COUNTS_SHOWN = 10


def joined_warnings(earlier: list[Json], later: list[Json]) -> list[Json]:
    """Of two requests, as a server would give them for one. Those that count rows are added up."""
    joined = list(earlier)
    for notice in later:
        kinds = [_kind(each) for each in joined]
        if _kind(notice) not in kinds:
            joined.append(notice)
        elif "rows" in notice:
            first = joined[at := kinds.index(_kind(notice))]
            joined[at] = _with_rows(first, Counter(first["rows"]) + Counter(notice["rows"]))
    return joined


def _kind(notice: Json) -> object:
    if "rows" not in notice:
        return notice
    return notice["code"], notice["code"] == "missing_input" or list(notice["rows"])  # others are by column


def _with_rows(notice: Json, by_column: dict[str, int]) -> Json:
    rows = sorted(by_column.items(), key=lambda each: (-each[1], each[0]))
    counts = [f"{count} in {json.dumps(name[:60], ensure_ascii=False)}" for name, count in rows]
    listed = ", ".join(counts[:_COUNTS_SHOWN] + ["and more"] * (len(rows) > _COUNTS_SHOWN))
    return notice | {
        "message": f"{notice['message'].rpartition(' Rows: ')[0]} Rows: {listed}.",
        "rows": dict(rows),
    }


class Answering(ABC):
    @property
    @abstractmethod
    def info(self) -> Json:
        """The API's Model."""

    @abstractmethod
    def answers(self, rows: Any, **options: Any) -> Json:
        """The whole reply of /predict. The keywords are that request's fields."""

    @abstractmethod
    def _examine(self, route: str, data: Any, labels: Any, options: Json) -> Json:
        """The reply of one of the model's routes that take a dataset. `options` may be the upload's too."""

    @abstractmethod
    def _own_effects(self) -> Json:
        """The reply of GET /effects, with the items of all its pages."""

    @abstractmethod
    def odds_ratios(self) -> Json:
        """Of a logistic regression without a penalty: the API's OddsRatios, with all its `items`."""

    @abstractmethod
    def _report(self, data: Any, labels: Any, by: str | None, options: Json) -> bytes:
        """The reply of GET /report. `options` are the upload's."""

    def predict(self, rows: Any, **options: Any) -> np.ndarray:
        """The labels for an array, a sparse matrix, a data frame, pictures, or texts or instances.

        With tags, each entry is a list.
        """
        answers = self.answers(rows, **options)
        warn(answers["warnings"])
        labels = answers["predictions"]
        return np.fromiter(labels, object) if labels and isinstance(labels[0], list) else np.array(labels)

    def predict_proba(self, rows: Any) -> np.ndarray:
        """Rows x classes, in the order of `info["classes"]`."""
        answers = self.answers(rows)
        if answers["probabilities"] is None:
            raise RiskminError(
                "This model has no probabilities. Train it with calibrate.", "no_probabilities"
            )
        warn(answers["warnings"])
        return np.array(answers["probabilities"]).reshape(-1, len(answers["classes"]))

    def explain(self, rows: Any, count: int = 5) -> list[Json]:
        """For each row, the columns that moved its score furthest from that of the average training row."""
        answers = self.answers(rows, explain=count)
        warn(answers["warnings"])
        return answers["explanations"]

    def evaluate(self, data: Any, labels: Any = None, **options: Any) -> Json:
        """The Evaluation on `data`: a Dataset, or anything that `Client.fit` takes. `by` adds its groups."""
        return self._examine("evaluate", data, labels, options)

    def drift(self, data: Any, **options: Any) -> Json:
        """How far `data` has moved from the training rows."""
        return self._examine("drift", data, None, options)

    def importances(self, data: Any, labels: Any = None, **options: Any) -> list[Json]:
        """The columns, by how much shuffling each in `data` harms the model."""
        return self._examine("importances", data, labels, options)["items"]

    def effects(self, data: Any = None, **options: Any) -> Json:
        """The whole of a linear or additive model. With `data`, any model's partial dependence on that."""
        if data is not None:
            return self._examine("effects", data, None, options)
        if options:
            message = f"{next(iter(options))} is for partial dependence, which needs data."
            raise RiskminError(message, "invalid_request")
        return self._own_effects()

    def report(
        self,
        data: Any = None,
        labels: Any = None,
        *,
        by: str | None = None,
        path: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> str:
        """An HTML page for a reviewer, which is also saved at `path`. `data` adds an evaluation."""
        if unknown := [name for name in options if data is None or name not in UPLOAD_OPTIONS]:
            message = f"{unknown[0]}: a report takes `by`, `path`, and with data the options of an upload."
            raise RiskminError(message, "invalid_request")
        page = self._report(data, labels, by, options)
        if path is not None:
            Path(path).write_bytes(page)
        return page.decode()

    def _labelled(self, data: Any, labels: Any) -> tuple[Any, Any]:
        """A table gets its labels as the model's target column."""
        if labels is None or not (labelled := with_labels(data, labels)):
            return data, labels
        table, added = labelled
        return table.rename_columns({added: self.info["spec"]["target"] or added}), None
