"""Compiling ahead."""

from riskmin.solvers import warm_up
from tests.support import WDBC
from tests.support.needs import needs
from tests.support.processes import wait_until
from tests.support.server import ONE_THREAD, serve

needs("time")


def test_an_idle_worker_compiles_what_a_table_needs(tmp_path):
    warm_up.TABLES_DONE.unlink(missing_ok=True)
    with serve(tmp_path, ONE_THREAD) as api:
        wait_until(warm_up.TABLES_DONE.exists, "compiling ahead", 300)
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"}
        for family in ("linear", "kernel", "mlp", "forest", "boosting"):
            job = api.submit(spec | {"model": family, "max_seconds": 2})
            api.model_of(job)
            assert "compile" not in [event["stage"] for event in api.items(f"/jobs/{job['id']}/progress")]
