"""The hinge with l1 as Mangasarian posed it, solved by HiGHS:

minimise shares' slack + lambda sum(up + down)  where  y (X (up - down) + b) + slack >= 1, and all but b >= 0.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise, starmap
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import Point, Problem, Step

_ENTRIES_AT_ONCE = 2**20
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5  # for HiGHS to give the vertex that it has reached
_OPTIONS: dict[str, bool | int | float | str] = {
    "output_flag": False,
    "threads": 1,
    "solver": "simplex",
    "presolve": "off",  # it cannot be interrupted
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


class _Outcome(NamedTuple):
    solution: highspy.HighsSolution
    pivots: int
    wants_more_pivots: bool


def linear_program(start: Point, budget: Budget) -> Iterator[Step]:
    """One step: the solution, or the vertex that HiGHS had reached when it was stopped."""
    problem = start.problem
    height, width = problem.features.height, problem.features.width
    signs, scales = 2.0 * problem.labels - 1.0, np.sqrt(problem.features.scales)
    if not budget.take() or not (outcome := _within(budget, problem, signs, scales)):
        return
    solution = outcome.solution
    budget.epochs += outcome.pivots  # a pivot counts as an epoch
    if outcome.wants_more_pivots:
        budget.take(1)  # so that it notes the refusal
    if solution.value_valid and solution.dual_valid:
        values = np.array(solution.col_value)
        coef = (values[:width] - values[width : 2 * width]) / scales
        alphas = np.clip(np.array(solution.row_dual) / np.maximum(height * problem.shares, 1e-300), 0.0, 1.0)
        yield Step(problem.at(coef[:, None], values[-1:]), (-signs * alphas)[:, None])


def _within(budget: Budget, problem: Problem, signs: np.ndarray, scales: np.ndarray) -> _Outcome | None:
    """HiGHS can be stopped at any pivot, but takes seconds to reach the first of a large program.

    So it has a thread, which the job need not wait for.
    """
    stop, pivots = threading.Event(), int(min(budget.max_epochs - budget.epochs, 2**31 - 1))
    pool = ThreadPoolExecutor(1, "highs")
    solving = pool.submit(lambda: _solve(_pose(problem, signs, scales), pivots, stop))
    pool.shutdown(wait=False)
    try:
        while not wait([solving], _POLL_SECONDS).done and budget.take():
            pass
    finally:
        stop.set()
    return solving.result() if wait([solving], _GRACE_SECONDS).done else None


def _pose(problem: Problem, signs: np.ndarray, scales: np.ndarray) -> highspy.Highs:
    """The variables are up, down, slack and b."""
    height = problem.features.height
    # HiGHS's tolerances are absolute, so columns and costs are brought near 1.
    signed = sparse.csc_array(problem.features.values, dtype=np.float64, copy=True)
    signed.data *= signs[signed.indices] / np.repeat(scales, np.diff(signed.indptr))
    blocks = [signed, -signed, sparse.eye_array(height, format="csc"), sparse.csc_array(signs[:, None])]
    columns = sparse.hstack(blocks, format="csc")
    penalties = problem.penalty.l1 / scales
    costs = height * np.concatenate([penalties, penalties, problem.shares, [0.0]])
    lowest, highest = np.zeros(len(costs)), np.full(len(costs), np.inf)
    lowest[-1], highest[-1] = (-np.inf, np.inf) if problem.has_intercept else (0.0, 0.0)

    highs = highspy.Highs()
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    nothing = np.zeros(0, np.int32)
    highs.addRows(height, np.ones(height), np.full(height, np.inf), 0, nothing, nothing, np.zeros(0))
    # A few at a time, since each call holds the GIL.
    cuts = np.searchsorted(columns.indptr, range(0, columns.nnz, _ENTRIES_AT_ONCE))
    for some in starmap(slice, pairwise(np.union1d(cuts, len(costs)))):
        block = columns[:, some]
        bounds = lowest[some], highest[some]
        highs.addCols(
            block.shape[1], costs[some], *bounds, block.nnz, block.indptr, block.indices, block.data
        )
    return highs


def _solve(highs: highspy.Highs, most_pivots: int, stop: threading.Event) -> _Outcome | None:
    with highs:  # which frees its memory
        if stop.is_set():
            return None
        highs.setOptionValue("simplex_iteration_limit", most_pivots)
        highs.cbSimplexInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))
        highs.run()
        pivots = min(max(highs.getInfo().simplex_iteration_count, 0), most_pivots)
        cut_short = highs.getModelStatus() == highspy.HighsModelStatus.kIterationLimit
        return _Outcome(highs.getSolution(), pivots, cut_short)
