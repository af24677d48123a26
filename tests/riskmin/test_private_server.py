import os
import subprocess
import sys

import httpx
import pytest

from riskmin.client import Client, RiskminError
from tests.support import WDBC
from tests.support.needs import needs
from tests.support.processes import descendants, free_port, living, wait_until

needs("time")

ABANDONING_PROGRAM = """
import time
from riskmin.client import Client

with Client.local() as client:
    print("ready", flush=True)
    time.sleep(600)
"""


def test_it_is_private_and_keeps_its_data_where_it_is_told(tmp_path, monkeypatch):
    nowhere, folder = f"127.0.0.1:{free_port()}", tmp_path / "new" / "data"
    for name, value in {
        "RISKMIN_URL": f"http://{nowhere}",
        "RISKMIN_DATABASE_URL": f"postgresql://{nowhere}/riskmin",
        "riskmin_broker_url": f"redis://{nowhere}",
        "RISKMIN_STORAGE_URL": str(tmp_path / "storage"),
        "RISKMIN_DATA_DIR": str(tmp_path / "other"),
        **dict.fromkeys(("RISKMIN_API_KEY", "RISKMIN_API_KEYS", "RISKMIN_PREDICT_KEYS"), "usual"),
        **dict.fromkeys(("http_proxy", "all_proxy"), f"http://{nowhere}"),
        "no_proxy": "",
        "RISKMIN_MAX_INSTANCES": "2",
    }.items():
        monkeypatch.setenv(name, value)
    others = descendants(os.getpid())
    with Client.local(folder) as client:
        model = client.fit(WDBC, target="diagnosis", lambda_=0.01)
        with pytest.raises(RiskminError, match="limit is 2 instances"):
            model.predict([[1] * 30] * 3)
        for headers in ({}, {"Authorization": "Bearer usual"}):
            assert httpx.get(f"{client.url}/models", headers=headers, trust_env=False).status_code == 401
        started = descendants(os.getpid()) - others
    assert len(started) >= 2 and started.isdisjoint(living())
    assert list(tmp_path.iterdir()) == [folder.parent] and folder.stat().st_mode & 0o077 == 0
    with Client.local(str(folder)) as client:
        assert [each["id"] for each in client.models()] == [model.id]


def test_a_killed_program_leaves_no_process_and_no_data(tmp_path):
    command = [sys.executable, "-c", ABANDONING_PROGRAM]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE
    ) as program:
        try:
            assert program.stdout.readline() == b"ready\n"
            started = descendants(program.pid)
            assert len(started) >= 2 and list(tmp_path.glob("*/riskmin.db"))
        finally:
            program.kill()
    wait_until(lambda: started.isdisjoint(living()), "the server and its worker to end")
    assert not list(tmp_path.iterdir())


def test_a_failed_start_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("RISKMIN_THREADS", "many")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(RiskminError, match="did not start: RISKMIN_THREADS"), Client.local():
        pass
    assert not list(tmp_path.iterdir())
