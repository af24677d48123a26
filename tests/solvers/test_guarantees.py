"""Each guarantee holds as often as it promises, and no more often than it must."""

import numpy as np
import pytest
from scipy import stats

from riskmin.solvers.core import guarantees
from riskmin.solvers.core.split import Split
from tests.support import promises


@pytest.mark.parametrize("has_groups", [False, True])
def test_promises_hold(has_groups):
    random, truths = np.random.default_rng(0), []
    for _ in range(count := 200):
        draw = promises.Draw.of(1200, has_groups, random)
        witnesses, positives = draw.witnesses(random), draw.witnesses(random, draw.labels == 1)
        error, answered = promises.true_error(promises.error_cutoff(draw, witnesses, 0.15))
        recall, _ = promises.true_recall(promises.recall_cutoff(positives, 0.9))
        coverage, _ = promises.true_coverage(promises.sets_cutoff(witnesses, 0.9))
        truths.append((error > 0.15, recall < 0.9, answered, recall, coverage))
    *failures, answered, recall, coverage = np.mean(truths, axis=0)
    assert max(failures) <= stats.binom.ppf(0.99, count, 0.05) / count
    assert answered > 0.25 and recall < 0.95 and coverage == pytest.approx(0.9, abs=0.004)


@pytest.mark.parametrize("count", [29, 46, 500])
def test_cutoffs_are_the_order_statistics(count):
    support, ones = np.arange(1.0, count + 1), np.ones(count, np.int64)
    rank = np.ceil(guarantees.for_recall(support, ones, 0.9, 0.95))
    assert stats.beta.sf(0.1, rank, count + 1 - rank) <= 0.05 < stats.beta.sf(0.1, rank + 1, count - rank)
    assert np.ceil(guarantees.for_sets(support, ones, 0.9)) == (count + 1) // 10
    assert (guarantees.fewest_to_test(0.1, 0.95), guarantees.fewest_for_sets(0.9)) == (29, 9)


def test_counts_are_cases():
    support, counts = np.random.default_rng(0).random(30), np.arange(1, 31)
    repeated = support.repeat(counts), np.ones(counts.sum(), np.int64)
    assert guarantees.for_recall(support, counts, 0.8, 0.9) == guarantees.for_recall(*repeated, 0.8, 0.9)
    assert guarantees.for_sets(support, counts, 0.8) == guarantees.for_sets(*repeated, 0.8)


def test_no_unit_is_on_both_sides_and_the_latest_are_taken():
    random, ones = np.random.default_rng(0), np.ones(400, np.int64)
    units, times = np.arange(400) // 4, np.arange(400) + random.normal(0, 10, 400)
    for split in Split(units), Split(units, times):
        taken, left, _ = split.reserved(ones, 0.25, random)
        assert 70 < taken.sum() <= 100 and not set(units[taken > 0]) & set(units[left > 0])
        assert sorted(units[split.independent(taken, random) > 0]) == sorted(set(units[taken > 0]))
    assert times[taken > 0].min() > times[left > 0].max()
