"""The logs' recent figures, for Prometheus."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from riskmin.service.api.monitoring.tally import Tally
from riskmin.service.backend import Backend
from riskmin.service.models import chance
from riskmin.service.store.log.logs import Log
from riskmin.service.store.log.segment import DAY, HOUR

_WINDOWS = {"1d": DAY, "30d": 30 * DAY}  # the longer is for labels that come late
_MOST_ALIASES, _MOST_COLUMNS, _LONGEST_LABEL = 100, 20, 100
_FEW_ROWS = 5000  # which are summed up at every scrape; more, once in each minute of the clock
_GAUGES = {
    "rows": "Logged rows.",
    "labelled_rows": "Logged rows that have a label.",
    "drifted_columns": "Columns that moved beyond chance from the live model's training rows.",
    "worse": "1 if the live model erred more than on its held-out rows, beyond chance.",
    "error_rate": "Of the answers to the labelled rows.",
    "error_rate_low": "The lower end of its 95% interval.",
    "error_rate_high": "The upper end.",
}

Summaries = dict[str, dict[str, Any]]  # by window


class AliasFigures(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._kept: dict[tuple[Log, str | None, int], Summaries] = {}

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"riskmin_alias_{name}", meaning, labels=["alias", "window"])
            for name, meaning in _GAUGES.items()
        }
        columns = GaugeMetricFamily(
            "riskmin_alias_drifted", "1 for each of those columns.", labels=["alias", "window", "column"]
        )
        with self._lock:
            found = self._summaries()
        for alias, by_window in found.items():
            for window, own in by_window.items():
                values = [own["rows"], own["labelled"], len(own["drifted"]), own["worse"]]
                if figures := own["evaluation"]:
                    values += [figures["error_rate"], *figures["error_interval"]]
                for gauge, value in zip(gauges.values(), values, strict=False):
                    gauge.add_metric([alias, window], float(value))
                for name in {str(each)[:_LONGEST_LABEL]: None for each in own["drifted"][:_MOST_COLUMNS]}:
                    columns.add_metric([alias, window, name], 1)
        yield from (*gauges.values(), columns)

    def _summaries(self) -> dict[str, Summaries]:
        backend, minute = self._backend, int(time.time() // 60)
        logs = [each for each in backend.logs.all() if each.is_on][:_MOST_ALIASES]
        if logs:
            backend.logs.settle()
        found, kept = {}, {}
        for log in logs:
            key = log, backend.aliases.target(log.alias), minute
            try:
                found[log.alias] = own = self._kept.get(key) or self._summed_up(*key)
            except (
                Exception
            ):  # the other metrics are needed most when the storage fails, or a file is damaged
                logging.getLogger(__name__).exception("A log could not be read.")
                continue
            if own["30d"]["rows"] > _FEW_ROWS:
                kept[key] = own
        self._kept = kept
        return found

    def _summed_up(self, log: Log, live: str | None, minute: int) -> Summaries:
        """A window begins on the hour, so that all processes have the same."""
        hour, tallies = minute // 60 * HOUR, {window: Tally() for window in _WINDOWS}
        for segment in self._backend.logs.segments(log, hour - max(_WINDOWS.values())):
            for window, seconds in _WINDOWS.items():
                if (own := segment.between(hour - seconds, float("inf"))).rows:
                    tallies[window].add(own)
        return {window: each.summary(chance.level(HOUR), live) for window, each in tallies.items()}
