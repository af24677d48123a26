"""Two API processes that log for one alias, and what stopping one of them loses."""

import signal
from copy import copy

from sqlalchemy import func, select, update

from riskmin.service.settings import Settings
from riskmin.service.store import tables
from riskmin.service.store.database import connect
from tests.support.api import expect, problem
from tests.support.cluster import cluster
from tests.support.live import ROWS, Live, shop_model
from tests.support.needs import needs
from tests.support.processes import wait_until

KEYS = {"RISKMIN_API_KEYS": "full", "RISKMIN_PREDICT_KEYS": "narrow"}


def test_outcomes_and_stops(embedded_api, empty_setup, tmp_path):
    needs("time")
    bundle = embedded_api.get(f"/models/{shop_model(embedded_api)['id']}/export").content
    with cluster(tmp_path, empty_setup | KEYS, workers=()) as site:
        site.api.headers["Authorization"] = "Bearer full"
        one = Live(site.api, expect(site.api.post("/models", files={"file": bundle}), 201), key="order")
        other = copy(one)
        other.api = site.client("api2")
        other.api.headers["Authorization"] = "Bearer narrow"
        url = empty_setup.get("RISKMIN_DATABASE_URL")
        engine = connect(Settings(data_dir=site.data(), **({"database_url": url} if url else {})))

        def start():
            site.start("api2")
            wait_until(other.api.is_alive, "the second API")

        def ask(*ids):
            assert other.ask([ROWS[0] | {"order": id} for id in ids])["ids"] == list(ids)

        def labels():
            return [(row["id"], row["label"]) for row in one.rows()]

        start()
        ask("first", "late", "secret")
        assert one.tell(("first", "yes")) == (1, 0)  # at once, and to the process that did not answer
        assert one.tell(("first", "yes")) == (1, 0)  # twice
        assert one.tell(("early", "no")) == (0, 1)
        ask("early", "late")
        assert one.tell(("late", "yes"), ("late", "no"), ("first", "no")) == (3, 0)
        ask("secret")
        expect(one.api.delete(f"{one.path}/log?id=secret"), 204)
        problem(other.api.get(f"{one.path}/log?id=secret"), 403)
        kept = [("first", "no"), ("late", "no"), ("early", None), ("late", "no")]
        assert labels() == kept

        ask("stopped")
        site.kill("api2", signal.SIGTERM)
        assert labels() == [*kept, ("stopped", None)]

        start()
        ask("written")  # with no reader to ask for that
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            stored = select(func.sum(tables.segments.c.rows))
            wait_until(lambda: connection.scalar(stored) == len(kept) + 2, "the next flush")
        with engine.begin() as connection:
            connection.execute(update(tables.logs).values(days=90))  # this lock keeps the row in the buffer
            ask("lost")
            site.kill("api2")
            connection.execute(update(tables.log_writers).values(seen_at=tables.log_writers.c.seen_at - 60))
        engine.dispose()
        assert labels() == [*kept, ("stopped", None), ("written", None)]
        assert one.tell(("lost", "no"), ("written", "no")) == (1, 1)
        assert "secret" not in site.log("api") + site.log("api2")
