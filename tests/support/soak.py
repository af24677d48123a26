"""Many jobs, outcomes and retrainings under random kills:

`python -m tests.support.soak 1000 100` for 1,000 and 100.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import httpx
import numpy as np

from tests.support import WDBC, backends
from tests.support.api import expect
from tests.support.callers import as_file, callers
from tests.support.cluster import cluster
from tests.support.processes import wait_until

WORKERS = ("one", "two")


class Loop:
    """An alias whose callers have changed since its first model, so that retraining promotes."""

    def __init__(self, api, seed):
        self.api, self.random, self.labels, self.jobs = api, np.random.default_rng(seed), {}, []
        dataset = api.upload(as_file(*callers(self.random, 100)[:2]))
        self.first = api.train({"dataset_id": dataset["id"], "target": "left"})
        expect(api.put("/aliases/live", json={"model_id": self.first["id"], "log": {"key": "id"}}))

    def step(self, number):
        """Two retrainings race each other, and the kill that follows."""
        rows, labels, _ = callers(self.random, 300, shift=1, first=1000 * (number + 1))
        ids = self.api.predict({"id": "live"}, instances=rows)["ids"]
        outcomes = [{"id": id, "label": label} for id, label in zip(ids, labels, strict=True)]
        assert expect(self.api.post("/aliases/live/outcomes", json={"outcomes": outcomes}))["matched"] == 300
        self.labels |= dict(zip(ids, labels, strict=True))
        for key in ("a", "a", "b"):
            headers = {"Idempotency-Key": f"{key}{number}"}
            reply = self.api.post("/aliases/live/retrain", json={"promote": True}, headers=headers)
            self.jobs.append(expect(reply, 202)["id"])
        wait_until(lambda: self.api.read(f"/jobs/{self.jobs[-1]}")["status"] != "queued", "a retraining")

    def check(self):
        """Return the jobs."""
        ended = [self.api.finish({"id": id}) for id in dict.fromkeys(self.jobs)]
        assert 3 * len(ended) == 2 * len(self.jobs)
        logged = [row for row in self.api.items("/aliases/live/log", limit=1000) if row["label"]]
        assert sorted((row["id"], row["label"]) for row in logged) == sorted(self.labels.items())
        *moves, _ = history = self.api.items("/aliases/live/history")
        promoted = [(job["id"], job["model_id"]) for job in ended if job["promoted"]]
        assert promoted and sorted((move["job_id"], move["model_id"]) for move in moves) == sorted(promoted)
        # Each has replaced the very model that it was compared with.
        rivals = [self.api.read(f"/jobs/{move['job_id']}")["comparison"]["models"][0] for move in moves]
        assert [each["model_id"] for each in rivals] == [move["model_id"] for move in history[1:]]
        assert self.api.read("/aliases/live")["model_id"] == history[0]["model_id"]
        print(
            "Retrainings (promoted, attempts):", Counter((job["promoted"], job["attempts"]) for job in ended)
        )
        return [self.api.read(f"/jobs/{self.first['job_id']}"), *ended]


def soak(folder, settings, jobs, kills, seed=0):
    """How the jobs ended. Kills come between bursts of jobs, so that some are always under way."""
    chance, accepted = random.Random(seed), []
    with cluster(folder, settings | {"RISKMIN_LEASE_SECONDS": "2"}, WORKERS) as running:
        api = running.api
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "C": 1}
        loop = Loop(api, seed)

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
            if burst % 2:  # the other kills find training jobs under way
                loop.step(burst)
            time.sleep(chance.random() / (50 if burst % 2 else 10))
            for name in chance.choice([["one"], ["two"], ["one"], ["two"], ["api"], ["api", *WORKERS]]):
                running.kill(name)
                running.start(name)

        running.wait_for_workers()
        ended = [api.finish({"id": id}) for id in accepted]
        every = ended + loop.check()
        assert sorted(job["id"] for job in api.items("/jobs")) == sorted(job["id"] for job in every)
        assert len(set(accepted)) == jobs
        assert all(job["status"] == "succeeded" or job["error"]["code"] == "worker_lost" for job in every)
        models = api.items("/models")
        made = sorted((job["id"], job["model_id"]) for job in every if job["model_id"])
        assert sorted((model["job_id"], model["id"]) for model in models) == made
        models = [model for model in models if model["job_id"] in accepted]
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
