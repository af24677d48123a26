"""`lambda`, `max_complexity` and `max_risk` pose one problem."""

from dataclasses import replace

import numpy as np
import pytest

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Infeasible
from tests.support import oracle
from tests.support.fitting import fit
from tests.support.needs import needs

CASE = oracle.random_case(0, rows=150, width=8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("loss", "penalty", "solver"),
    [
        *(
            (loss, penalty, "auto")
            for loss in ("logistic", "squared_hinge", "hinge")
            for penalty in ("l2", "l1", "elastic_net")
        ),
        ("hinge", "l1", "lp"),
        ("logistic", "l1", "saga"),
    ],
)
def test_the_three_formulations_agree(loss, penalty, solver, classes):
    needs("time")
    case = oracle.random_case(1, rows=150, width=8, classes=classes)
    settings = ConvexSettings(loss, penalty, solver=solver, lam=0.02)
    penalised = fit(case, replace(settings, epsilon=1e-9)).metrics
    for field, figure in [("max_complexity", "complexity"), ("max_risk", "risk")]:
        limit = getattr(penalised, figure)
        result = fit(case, replace(settings, lam=None, **{field: limit}))
        found, at_reported = result.metrics, replace(settings, lam=result.lam)
        assert result.converged
        assert limit * (1 - 1e-4) <= getattr(found, figure) <= limit
        assert found.risk + settings.lam * found.complexity == pytest.approx(penalised.objective, rel=2e-4)
        assert found.objective == pytest.approx(
            oracle.objective(case, at_reported, result.model.coef, result.model.intercept)
        )
        assert found.objective - found.duality_gap <= oracle.minimum(case, at_reported) * (1 + 1e-12)
        if (loss, penalty) != ("hinge", "l1"):  # there, a whole range of lambdas has the same optimum
            assert found.objective == pytest.approx(penalised.objective, rel=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_slack_limit_gives_lambda_0_and_no_gap(loss):
    result = fit(CASE, ConvexSettings(loss, "l2", max_complexity=1e6))
    assert (result.lam, result.metrics.duality_gap, result.converged) == (0, None, True)
    assert result.metrics.risk == pytest.approx(
        oracle.minimum(CASE, ConvexSettings(loss, "l2", lam=0)), rel=1e-5
    )


def test_a_risk_that_zero_weights_meet_has_no_lambda():
    result = fit(CASE, ConvexSettings(max_risk=0.7))
    assert result.lam is None and result.converged and not result.model.coef.any()


def test_a_risk_that_cannot_be_met_states_the_least():
    least = oracle.minimum(CASE, ConvexSettings("logistic", "l2", lam=0))
    with pytest.raises(Infeasible, match=f"{least:.5f}"[:5]):
        fit(CASE, ConvexSettings(max_risk=least / 2))


@pytest.mark.parametrize("penalty", ["exp_square", "l_half", "l0"])
def test_a_constraint_holds_under_a_non_convex_penalty(penalty):
    assert 0 < fit(CASE, ConvexSettings("logistic", penalty, max_complexity=3)).metrics.complexity <= 3
    assert fit(CASE, ConvexSettings("logistic", penalty, max_risk=0.5)).metrics.risk <= 0.5


def test_a_tiny_or_a_huge_limit_on_separable_rows_is_met():
    case = CASE._replace(labels=(CASE.features[:, 0] > 0).astype(int))
    for limit in (1e-8, 1e3):
        result = fit(case, ConvexSettings(max_complexity=limit))
        assert result.converged and np.sum(result.model.coef**2) == pytest.approx(limit, rel=1e-4)
