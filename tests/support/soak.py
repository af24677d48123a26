"""Many jobs under random kills: `python -m tests.support.soak 1000 100` for 1,000 and 100."""

import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import httpx

from tests.support import WDBC, backends
from tests.support.cluster import cluster
from tests.support.processes import wait_until

WORKERS = ("one", "two")


def soak(folder, settings, jobs, kills, seed=0):
    """How the jobs ended. Kills come between bursts of jobs, so that some are always under way."""
    chance, accepted = random.Random(seed), []
    with cluster(folder, settings | {"RISKMIN_LEASE_SECONDS": "2"}, WORKERS) as running:
        api = running.api
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "C": 1}

        def submit(number):
            assert running.processes["api"].poll() is None, running.log("api")
            try:
                reply = api.post(
                    "/train", json=spec | {"name": str(number)}, headers={"Idempotency-Key": str(number)}
                )
                return reply.status_code == 202 and reply.json()["id"]
            except httpx.TransportError:
                return None

        def is_working():
            return api.is_ready() and running.metric('riskmin_jobs{status="succeeded"}') > done

        for burst in range(kills):
            for number in range(len(accepted), (burst + 1) * jobs // kills):
                accepted.append(wait_until(lambda number=number: submit(number), "the API"))
                if number == burst * jobs // kills:
                    done = min(running.metric('riskmin_jobs{status="succeeded"}'), number - 3)
                    wait_until(is_working, "a worker")
            time.sleep(chance.random() / 10)
            for name in chance.choice([["one"], ["two"], ["one"], ["two"], ["api"], ["api", *WORKERS]]):
                running.kill(name)
                running.start(name)

        running.wait_for_workers()
        ended = [api.finish({"id": id}) for id in accepted]
        assert (
            sorted(job["id"] for job in api.items("/jobs")) == sorted(accepted) and len(set(accepted)) == jobs
        )
        assert all(job["status"] == "succeeded" or job["error"]["code"] == "worker_lost" for job in ended)
        models = api.items("/models")
        made = sorted((job["id"], job["model_id"]) for job in ended if job["model_id"])
        assert sorted((model["job_id"], model["id"]) for model in models) == made
        scores = {api.predict(model, instances=[[1] * 30])["scores"][0][0] for model in models}
        assert len(scores) == 1
    return Counter((job["status"], job["attempts"]) for job in ended)


if __name__ == "__main__":
    setups = {"embedded": lambda: nullcontext({}), "redis+postgres": backends.redis_and_postgres}
    for name in sys.argv[3:] or setups:
        with tempfile.TemporaryDirectory() as folder, setups[name]() as settings:
            print(
                name,
                "(status, attempts):",
                dict(soak(Path(folder), settings, int(sys.argv[1]), int(sys.argv[2]))),
            )
