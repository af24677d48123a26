"""The buffer before a log, when the store fails or the rows are many."""

import pytest
from prometheus_client import CollectorRegistry

from riskmin.service.api import recorder
from riskmin.service.api.model_cache import ModelCache
from riskmin.service.backend import Backend
from riskmin.service.models import ids, instances
from riskmin.service.models.answers import Answers
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.service.settings import Settings
from tests.support.live import ROWS, Live, shop_model


class Own:
    """One more process on a server's data. Nothing flushes its buffer unasked."""

    def __init__(self, api):
        self.model, self.backend = shop_model(api), Backend(Settings(data_dir=api.data_dir))
        self.live, self.registry, models = (
            Live(api, self.model, key="order"),
            CollectorRegistry(),
            ModelCache(self.backend),
        )
        self.loaded, self.recorder = (
            models.get(self.live.name),
            recorder.Recorder(self.backend, models, self.registry),
        )

    def ask(self, asked):
        answers = Answers(
            self.loaded.id, self.loaded.trained, asked, PredictRequest(model_id="", instances=[])
        )
        answers.ids = ids.of_rows(self.loaded.trained, asked, "order")
        self.recorder.add(self.loaded, answers)
        return answers.ids(slice(None))

    @property
    def dropped(self):
        return self.registry.get_sample_value("riskmin_log_dropped_rows_total")


@pytest.fixture
def own(embedded_api):
    made = Own(embedded_api)
    yield made
    made.backend.engine.dispose()


def test_rows_that_cannot_be_kept_are_counted(own, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "_MOST_BYTES", 2500)
    for row in ROWS:
        own.ask([row])
    own.recorder.flush()
    assert own.live.column("id") == ["a0", "a1"] and own.dropped == 4 and "4 rows" in caplog.text

    def fail(*_):
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(own.backend.logs, "append", fail)
        own.ask(ROWS[2:5])
        own.recorder.flush()
    own.ask(ROWS[5:])
    own.recorder.flush()
    assert own.live.column("id") == ["a0", "a1", "a5"] and own.dropped == 7


def test_what_is_too_large_for_the_buffer_is_written_at_once(own, monkeypatch):
    monkeypatch.setattr(recorder, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(instances, "_PIECE_ROWS", 25)
    asked = own.ask(ROWS) + own.ask(own.backend.datasets.load(own.model["dataset_id"]))
    assert [row["id"] for row in own.live.rows(limit=20)] == asked and len(set(asked)) == 66
