"""From an alias's answers to its log. A request only adds to a buffer, which a thread writes out."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import orjson
import pyarrow as pa
from prometheus_client import CollectorRegistry, Counter
from pydantic_core import from_json, to_json

from riskmin.service.api.model_cache import Loaded, ModelCache
from riskmin.service.backend import Backend
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.errors import NotFound
from riskmin.service.models import ids, instances, watching
from riskmin.service.models.answers import Answers
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.compute import threads

log = logging.getLogger(__name__)

_MOST_BYTES = 2**26  # that wait, or are being written
_BATCH_BYTES = 2**23  # so many are written without waiting for the second to end
_ROW_BYTES, _REQUEST_BYTES = 200, 600  # that Python's objects take
_ROWS_AT_ONCE = 2**10  # that are parsed again, during which no request gets the GIL
_TICK = 1e-6  # between the times of one request's rows, which keeps them in order


class _Rows(NamedTuple):
    time: float  # of the last
    ids: list[str]
    instances: list[bytes]
    scores: np.ndarray
    codes: np.ndarray
    bins: np.ndarray | None  # for drift. Most are left to the thread, which finds many at once


class Recorder:
    def __init__(self, backend: Backend, models: ModelCache, registry: CollectorRegistry) -> None:
        self._backend, self._models = backend, models
        self._waiting: list[tuple[Loaded, _Rows]] = []
        self._bytes, self._refused, self._lock = 0, 0, threading.Lock()
        self._facts: WeakKeyDictionary[TrainedModel, dict[str, Any]] = WeakKeyDictionary()
        self._dropped = Counter(
            "riskmin_log_dropped_rows", "Rows that were answered, and could not be logged.", registry=registry
        )

    def add(self, loaded: Loaded, answers: Answers) -> None:
        """Never fails. What is too large for the buffer is written before the reply."""
        if not answers.ids or not len(answers.scores):
            return
        codes = answers.codes[0] if len(answers.codes) == 1 else np.concatenate(answers.codes)
        try:
            if isinstance(answers.asked, list):
                self._add_instances(loaded, answers, answers.ids(slice(None)), answers.asked, codes)
            else:
                self._write_dataset(loaded, answers, answers.ids, answers.asked, codes)
        except Exception:
            self._count_lost(len(codes))

    def _add_instances(
        self, loaded: Loaded, answers: Answers, own_ids: list[str], asked: list[Any], codes: np.ndarray
    ) -> None:
        texts, bins = list(map(_as_json, asked)), None
        if answers.decoded is not asked or loaded.trained.preprocessor.encodes_pictures:
            # Opening pictures again would hold up the writing thread.
            bins = watching.bins(self._profiled(loaded), answers.decoded)
        size = sum(map(len, texts)) + answers.scores.nbytes + _ROW_BYTES * len(texts) + _REQUEST_BYTES
        size += 0 if bins is None else bins.nbytes
        if size > _BATCH_BYTES:
            self._write(loaded, [_Rows(time.time(), own_ids, texts, answers.scores, codes, bins)])
            return
        with self._lock:
            if self._bytes + size > _MOST_BYTES:
                self._refused += len(texts)
                self._dropped.inc(len(texts))
                return
            self._bytes += size
            self._waiting.append((loaded, _Rows(time.time(), own_ids, texts, answers.scores, codes, bins)))
        if self._bytes > _BATCH_BYTES:
            self._backend.logs.writers.wake()

    def _write_dataset(
        self, loaded: Loaded, answers: Answers, own_ids: ids.Ids, dataset: Dataset, codes: np.ndarray
    ) -> None:
        trained, written = self._profiled(loaded), 0
        try:
            for rows, piece in instances.pieces(trained, dataset):
                own = own_ids(rows), list(map(_as_json, piece)), answers.scores[rows], codes[rows]
                self._write(loaded, [_Rows(time.time(), *own, watching.bins(trained, dataset, rows))])
                written = rows.stop
        except Exception:
            self._count_lost(len(codes) - written)

    def flush(self) -> None:
        """For one thread at a time. Rows are never tried again, since they may be erased meanwhile."""
        with self._lock:
            waiting, size, refused = self._waiting, self._bytes, self._refused
            self._waiting, self._refused = [], 0
        if refused:
            log.warning("%d rows were not logged, since the store does not keep up.", refused)
        batches = defaultdict(list)
        for loaded, rows in waiting:
            batches[loaded.id, loaded.log, rows.bins is None].append((loaded, rows))
        for batch in batches.values():
            try:
                self._write(batch[0][0], [rows for _, rows in batch])
            except Exception:
                self._count_lost(sum(len(rows.ids) for _, rows in batch))
        with self._lock:
            self._bytes -= size

    def _count_lost(self, rows: int) -> None:
        self._dropped.inc(rows)
        log.exception("%d rows could not be logged.", rows)

    def _profiled(self, loaded: Loaded) -> TrainedModel:
        with suppress(NotFound):  # the alias has moved, and the model was deleted
            return loaded.trained if loaded.trained.profile else self._models.profiled(loaded.id).trained
        return loaded.trained

    def _write(self, loaded: Loaded, batch: list[_Rows]) -> None:
        assert loaded.log
        trained = self._profiled(loaded)
        ends, own_ids, texts, scores, codes, known = zip(*batch, strict=True)
        bins = np.vstack(list(_bins(trained, _joined(texts)) if known[0] is None else known))
        counts, figures, answers = list(map(len, own_ids)), np.concatenate(scores), np.concatenate(codes)
        later = np.repeat(np.cumsum(counts), counts) - np.arange(1, len(figures) + 1)
        probabilities = trained.model.probabilities(figures)
        columns = {
            "id": pa.array(_joined(own_ids), pa.string()),
            "time": np.repeat(ends, counts) - _TICK * later,
            "instance": pa.array(_joined(texts), pa.large_binary()),
            "answer": _answers(answers),
        }
        # As held-out rows are answered: without a caller's threshold, and with none withheld.
        if not np.array_equal(usual := trained.target.rule.answers(trained.model, figures), answers):
            columns["usual_answer"] = _answers(usual)
        name, figures = ("scores", figures) if probabilities is None else ("probabilities", probabilities)
        columns[name] = _lists(figures, np.float64)
        table = pa.table(columns | ({"bins": _lists(bins, np.uint8)} if bins.shape[1] else {}))
        if (share := loaded.log.share) < 1:
            table = table.filter([ids.is_sampled(id, share) for id in _joined(own_ids)])
        if len(table):
            self._backend.logs.append(loaded.log, loaded.id, self._about(loaded.id, trained), table)

    def _about(self, model_id: str, trained: TrainedModel) -> dict[str, Any]:
        """What a reader needs once the model is deleted."""
        if trained not in self._facts:
            validation = None
            with suppress(NotFound):
                validation = self._backend.models.get(model_id).get("validation")
            self._facts[trained] = {
                "classes": trained.classes,
                "inputs": [name for name, _ in trained.preprocessor.inputs],
                "reference": watching.reference(trained, validation),
            }
        return self._facts[trained]


def _bins(trained: TrainedModel, texts: list[bytes]) -> Iterator[np.ndarray]:
    for some in threads.chunks(len(texts), _ROWS_AT_ONCE):
        yield watching.bins(trained, from_json(b"[%b]" % b",".join(texts[some])))


def _as_json(instance: Any) -> bytes:
    try:
        # A copy, since orjson leaves each result at least a kilobyte of room.
        return bytes(memoryview(orjson.dumps(instance, option=orjson.OPT_SERIALIZE_NUMPY)))
    except TypeError:  # a whole number of over 64 bits
        return to_json(instance, inf_nan_mode="null")


def _joined(lists: Iterable[list[Any]]) -> list[Any]:
    return list(chain.from_iterable(lists))


def _answers(codes: np.ndarray) -> pa.Array:
    return _lists(codes, np.uint8) if codes.ndim == 2 else pa.array(codes, pa.int32())


def _lists(rows: np.ndarray, kind: type) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(rows, kind).ravel(), rows.shape[1])
