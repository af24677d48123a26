"""HiGHS stops when the job does."""

from types import SimpleNamespace

import highspy
import pytest

from riskmin.solvers.compute import clock
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Cancelled
from tests.support import oracle
from tests.support.fitting import certified_fit, fit
from tests.support.processes import wait_until

LP = {"loss": "hinge", "penalty": "l1", "solver": "lp", "lam": 1e-4}


@pytest.fixture(scope="module")
def long_case():
    return oracle.random_case(0, rows=3000, width=1000, density=0.03)


@pytest.fixture
def highs(monkeypatch):
    """When HiGHS has begun, and how it has ended."""
    seen, run = SimpleNamespace(begun=False, status=None), highspy.Highs.run

    def noting(solver):
        seen.begun = True
        run(solver)
        seen.status = solver.getModelStatus()

    monkeypatch.setattr(highspy.Highs, "run", noting)
    return seen


def test_a_cancel_interrupts_it(long_case, highs):
    with pytest.raises(Cancelled):
        fit(long_case, ConvexSettings(**LP), cancelled=lambda: highs.begun)
    assert wait_until(lambda: highs.status, "HiGHS to end") == highspy.HighsModelStatus.kInterrupt


def test_a_deadline_interrupts_it(long_case, highs, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 10_000 * highs.begun)
    assert fit(long_case, ConvexSettings(**LP)).stop_reason == "max_seconds"
    assert wait_until(lambda: highs.status, "HiGHS to end") == highspy.HighsModelStatus.kInterrupt


def test_the_vertex_reached_within_a_limit_on_pivots_proves_a_true_bound():
    result = certified_fit(oracle.random_case(0, rows=200), ConvexSettings(**LP, max_epochs=20))
    assert (result.stop_reason, result.metrics.epochs) == ("max_epochs", 20)
    assert 0 < result.metrics.duality_gap < result.metrics.objective
