"""How many rows each model has answered with each class, for /metrics."""

import threading
from collections import Counter
from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from riskmin.service.data.cells.levels import Label
from riskmin.service.targets.target import spelled
from riskmin.solvers.core.decisions import UNANSWERED

# Prometheus keeps a series for each model and class, so their number is limited.
_MOST_MODELS, _MOST_CLASSES, _LONGEST_LABEL = 32, 20, 100


class PredictionCounts(Collector):
    """For the models that were used last. Each one's classes get a series as they are first answered."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}  # the longest unused first
        self._lock = threading.Lock()

    def add(self, model_id: str, classes: list[Label], codes: np.ndarray) -> None:
        totals = Counter(codes.tolist()) if len(codes) != 1 else {codes.item(): 1}
        with self._lock:
            self._counts[model_id] = own = self._counts.pop(model_id, {})
            for code, total in totals.items():
                name = "(none)" if code == UNANSWERED else spelled(classes[code])[:_LONGEST_LABEL]
                name = name if name in own or len(own) < _MOST_CLASSES else "(other)"
                own[name] = own.get(name, 0) + total
            if len(self._counts) > _MOST_MODELS:
                del self._counts[next(iter(self._counts))]

    def collect(self) -> Iterator[Metric]:
        counter = CounterMetricFamily(
            "riskmin_predictions", "Rows answered by /predict.", labels=["model", "class"]
        )
        with self._lock:
            for model_id, own in self._counts.items():
                for name, total in own.items():
                    counter.add_metric([model_id, name], total)
        yield counter
