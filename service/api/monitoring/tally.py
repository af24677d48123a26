"""Summing up a span of a log in flat memory. The counts are exact, and all else is of fixed samples."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array, csgraph

from riskmin.service.models import logged_figures, watching
from riskmin.service.models.logged_figures import Answered
from riskmin.service.store.log.labels import Labels
from riskmin.service.store.log.segment import DAY, Segment
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.split import Split

MOST_EVALUATED = 20_000
_ODD = np.uint64(0x9E3779B97F4A7C15)

Rows = dict[str, Any]  # columns, each of which can be indexed by an array of rows


class _Sample:
    """The rows with the lowest keys, in pieces by model."""

    def __init__(self, most: int) -> None:
        self._most, self._bound = most, np.iinfo(np.uint64).max
        self._pieces: list[tuple[str, np.ndarray, Rows]] = []
        self._count = 0

    def add(self, model_id: str, keys: np.ndarray, among: Any, take: Callable[[np.ndarray], Rows]) -> None:
        rows = np.flatnonzero((keys <= self._bound) & among)
        if len(rows) > self._most:
            own = keys[rows]
            self._bound = np.partition(own, self._most - 1)[self._most - 1]
            rows = rows[own <= self._bound]
        if len(rows):
            self._pieces.append((model_id, keys[rows], take(rows) | {"key": keys[rows]}))
            self._count += len(rows)
        if self._count > 2 * self._most:
            self._thin()

    def _thin(self) -> None:
        keys = np.concatenate([keys for _, keys, _ in self._pieces])
        self._bound = np.partition(keys, self._most - 1)[self._most - 1]
        kept = ((id, np.flatnonzero(keys <= self._bound), rows) for id, keys, rows in self._pieces)
        self._pieces = [(id, rows["key"][some], _taken(rows, some)) for id, some, rows in kept if len(some)]
        self._count = int((keys <= self._bound).sum())

    def by_model(self) -> dict[str, Rows]:
        if self._count > self._most:
            self._thin()
        pieces: dict[str, list[Rows]] = {}
        for id, _, rows in self._pieces:
            pieces.setdefault(id, []).append(rows)
        return {
            id: {name: _joined([each[name] for each in own]) for name in own[0]} for id, own in pieces.items()
        }


class Tally:
    def __init__(self) -> None:
        self.rows = self.labelled = 0
        self._references: dict[str, dict[str, Any]] = {}
        self._latest: dict[str, tuple[int, float]] = {}  # each model's last answer
        self._asked: dict[str, _Sample] = {}
        self._answered = _Sample(MOST_EVALUATED)

    def add(self, segment: Segment) -> None:
        id, seconds, has_bins = segment.model_id, segment.column("second"), segment.has("bins")
        if id not in self._references or (has_bins and not self._references[id]["watch"]):
            self._references[id] = segment.about["reference"]
        self._latest[id] = max(self._latest.get(id, (0, 0.0)), (segment.day, seconds[-1]))
        # From the row alone, so that every process draws the same sample, however the log was merged.
        keys = seconds.view(np.uint64) * _ODD
        keys ^= keys >> np.uint64(32)
        keys += segment.column("checksum")
        keys *= _ODD
        reference, has_label = self._references[id], segment.labels.codes > 0
        self.rows, self.labelled = self.rows + segment.rows, self.labelled + int(np.count_nonzero(has_label))
        if has_bins:
            sample = self._asked.setdefault(id, _Sample(watching.MOST_ROWS))
            sample.add(id, keys, True, partial(_asked, segment, reference))
        self._answered.add(id, keys, has_label, partial(_answered, segment, reference))

    def summary(self, level: float, judged: str | None = None) -> dict[str, Any]:
        """The fields of a Period. `level` is a false alarm's probability. Only `judged` can raise one."""
        models = sorted(self._latest, key=lambda id: (self._latest[id], id))
        level /= 2 * max(len(models), 1)  # each model has two kinds of alarm
        watched = (id for id in reversed(models) if id in self._asked and judged in (None, id))
        drifted = [name for id in watched for name in self._drifted(id, level)]
        evaluation, worse = self._evaluation(models, level)
        return {
            "rows": self.rows,
            "labelled": self.labelled,
            "model_ids": models,
            "drifted": list(dict.fromkeys(drifted)),
            "worse": any(judged in (None, id) for id in worse),
            "evaluation": evaluation,
        }

    def _drifted(self, id: str, level: float) -> list[str | int]:
        rows = self._asked[id].by_model()[id]
        watch = watching.Watch.from_stored(self._references[id]["watch"])
        rows = _taken(rows, np.argsort(rows["key"]))
        if (groups := _groups(rows)) is None or groups.min() < 0:
            return watch.drifted(rows["bins"], rows["id"], level)
        return watch.with_known_groups().drifted(rows["bins"], groups, level)

    def _evaluation(self, models: list[str], level: float) -> tuple[dict[str, Any] | None, list[str]]:
        """With the models that are worse."""
        if not (found := self._answered.by_model()):
            return None, []
        ids = [id for id in models if id in found]
        ids = [id for id in ids if found[id]["answer"].ndim == found[ids[-1]]["answer"].ndim]
        parts, own = [], [found[id] for id in ids]
        for id, rows in zip(ids, own, strict=True):
            used, codes = np.unique(rows["label"].codes, return_inverse=True)
            values = [rows["label"].values[code] for code in used.tolist()]
            given = rows["answer"], rows["usual"], rows["figures"]
            parts.append(Answered(self._references[id], *given, values, codes))
        shared = {name: _joined([each[name] for each in own]) for name in ("id", "print", "group", "time")}
        in_time = any(self._references[id].get("time") for id in ids)
        split = Split(_units(shared), shared["time"] if in_time else None)
        evaluation, worse = logged_figures.evaluation(parts, split, level)
        if evaluation and len(ids) < len(found):
            message = "Models of tags and of classes answered. The figures are of the latest one's kind."
            evaluation["warnings"].append(Notice("other_classes", message).shown())
        return evaluation, [id for id, is_worse in zip(ids, worse, strict=True) if is_worse]


def _asked(segment: Segment, reference: dict[str, Any], rows: np.ndarray) -> Rows:
    return _whose(segment, reference, rows) | {"bins": segment.column("bins").take(rows, axis=0)}


def _answered(segment: Segment, reference: dict[str, Any], rows: np.ndarray) -> Rows:
    prints = np.zeros(len(rows), np.uint64)
    if segment.has("bins") and watching.Sampling(*reference["watch"]["sampling"]).are_distinct:
        prints = watching.prints_in(segment.column("bins").take(rows, axis=0))
    figures = segment.column("probabilities" if reference["has_probabilities"] else "scores")
    return _whose(segment, reference, rows) | {
        "print": prints,
        "time": segment.day * DAY + segment.column("second")[rows],
        "usual": segment.column("usual_answer" if segment.has("usual_answer") else "answer").take(
            rows, axis=0
        ),
        "answer": segment.column("answer").take(rows, axis=0),
        "figures": figures.take(rows, axis=0),
        "label": segment.labels[rows],
    }


def _whose(segment: Segment, reference: dict[str, Any], rows: np.ndarray) -> Rows:
    """An id's checksum stands for it: in a sample this small, hardly any two ids share one."""
    groups = pa.nulls(len(rows), pa.large_binary())
    if name := reference.get("group"):  # parsing every instance would take ten times as long
        field = re.sub(
            r"[^\w\x80-\U0010ffff]", lambda found: f"\\x{ord(found[0]):02x}", orjson.dumps(name).decode()
        )
        pattern = field + r':(?P<value>"(?:[^"\\]|\\.)*"|[-\dtf][^,}]*)'
        texts = segment.table["instance"].chunk(0).take(rows).cast(pa.large_string())
        groups = pc.struct_field(pc.extract_regex(texts, pattern), 0).cast(pa.large_binary())
    return {"id": segment.column("checksum")[rows], "group": groups}


def _groups(rows: Rows) -> np.ndarray | None:
    """Numbered, and -1 where the caller named none."""
    if rows["group"].null_count == len(rows["group"]):
        return None
    return rows["group"].dictionary_encode().indices.fill_null(-1).to_numpy()


def _units(rows: Rows) -> np.ndarray | None:
    """Rows are one unit if they have one id or group, or are copies."""
    count, groups, links = len(rows["id"]), _groups(rows), []
    marks = [rows["id"].astype(np.int64) + 1, rows["print"], *([] if groups is None else [groups + 1])]
    for own in marks:  # 0 is no mark
        ordered = np.sort(own)
        if (is_repeat := (ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)).any():
            order = np.argsort(own)
            links.append(np.stack([order[:-1][is_repeat], order[1:][is_repeat]]))
    if not links:
        return None
    some, others = np.hstack(links)
    graph = coo_array((np.ones(len(some), bool), (some, others)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _taken(rows: Rows, some: np.ndarray) -> Rows:
    return {
        name: each.take(some) if isinstance(each, pa.Array) else each[some] for name, each in rows.items()
    }


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], Labels):
        return Labels.joined(columns)
    return pa.concat_arrays(columns) if isinstance(columns[0], pa.Array) else np.concatenate(columns)
