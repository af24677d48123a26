"""Checkpoints in a real database and folder."""

import numpy as np
import pytest

from riskmin.service.jobs.attempt import attempt
from riskmin.service.schemas.spec import Spec
from riskmin.service.store.jobs import MAX_ATTEMPTS
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.checkpoint import Checkpoint
from riskmin.solvers.core.run import Run
from tests.support.fitting import EverySave
from tests.support.needs import needs

LONG, EXPIRED = 1000, -1
NAME = ("a/b", 'fold "2"')


def entries(value):
    return {NAME: {"coef": np.full(5000, value)}}


def files(backend):
    backend.ledger.sweep(LONG)
    return list(backend.settings.data_dir.glob("checkpoints/*/*"))


@pytest.fixture
def claim(backend, stored_spec):
    claim = backend.jobs.claim(backend.jobs.submit(stored_spec | {"C": 1}), EXPIRED)
    backend.checkpoints.save(claim, entries(1.0))
    return claim


def test_the_next_attempt_finds_the_last_one_and_a_lost_worker_cannot_replace_it(backend, claim):
    backend.checkpoints.save(claim, entries(2.0))
    backend.jobs.recover_expired()
    later = backend.jobs.claim(claim.job_id, LONG)
    backend.checkpoints.save(claim, entries(3.0))
    assert len(files(backend)) == 1
    np.testing.assert_equal(backend.checkpoints.load(later), entries(2.0))


@pytest.mark.parametrize("status", ["succeeded", "failed", "cancelled", "lost"])
def test_it_goes_when_its_job_ends(backend, claim, status):
    jobs = backend.jobs
    assert files(backend)
    if status == "succeeded":
        attempt(backend, claim)
    elif status == "failed":
        jobs.fail(claim, "any", "Any.")
    elif status == "cancelled":
        jobs.hand_back(claim)
        jobs.cancel(claim.job_id)
    else:
        for _ in range(MAX_ATTEMPTS):
            jobs.recover_expired()
            jobs.claim(claim.job_id, EXPIRED)
    assert jobs.get(claim.job_id)["status"] == status.replace("lost", "failed") and not files(backend)


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone", "pickled", "newer"])
def test_a_damaged_one_is_ignored(backend, claim, damage):
    (file,) = files(backend)
    content, arrays = bytearray(file.read_bytes()), dict(np.load(file))
    if damage == "cut":
        file.write_bytes(content[:-100])
    elif damage == "flipped":
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    elif damage == "gone":
        file.unlink()
    elif damage == "pickled":
        np.savez(file, **arrays | {"0/coef": np.array([{}])})
    else:
        manifest = arrays["manifest"].tobytes().replace(b'"format": ', b'"format": 1')
        np.savez(file, **arrays | {"manifest": np.frombuffer(manifest, np.uint8)})
    assert backend.checkpoints.load(claim) == {}


@pytest.mark.parametrize("search", [{"C": [0.01, 1, 100]}, {"scale": ["standard", "global"]}], ids=str)
def test_a_search_goes_on_with_each_candidates_own_figures(backend, stored_spec, claim, search):
    needs("time")

    def searched(earlier):
        spec, saves = Spec.model_validate(stored_spec | {"search": search}), EverySave()
        run = Run(checkpoint=Checkpoint.of_job(saves, earlier))
        model = run_job(TrainingJob(spec, backend.datasets.load, backend.limits, lambda _: None), run)
        board = [(each["spec"]["C"], each["spec"]["scale"]) for each in model.trained.leaderboard]
        return board, [each["log_loss"] for each in model.trained.leaderboard], model.description, saves

    board, losses, _, saves = searched({})
    for done in (len(saves) // 2, len(saves) - 1):
        backend.checkpoints.save(claim, saves[done])
        again, their_losses, description, later = searched(backend.checkpoints.load(claim))
        assert again == board and their_losses == pytest.approx(losses, 0.02)
        assert "resumed" in [warning["code"] for warning in description["warnings"]]
        assert len(later) < len(saves) - done / 2
