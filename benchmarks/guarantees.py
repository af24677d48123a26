"""How often each guarantee holds, and what it gives beside MAPIE on the same scores.

`python -m benchmarks.guarantees [DRAWS]`. The truth of each draw is known: see tests/support/promises.py.
"""

import sys
import warnings
from itertools import product

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.risk_control import BinaryClassificationController, BinaryRisk
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.harness import print_table
from tests.support import promises
from tests.support.promises import CONFIDENCE, Draw

ERROR_RATE, RECALL, COVERAGE = 0.15, 0.9, 0.9
PEER_DRAWS = 40  # MAPIE takes far longer over one
METHODS = "bonferroni_holm", "split_fixed_sequence"  # its default, and its nearest to ours
LEVELS = np.logspace(-25, 0, 100)  # by which that learns its order. Its own 1,000 take half a second a draw
WRONG_ANSWERS = BinaryRisk(lambda true, given: true != given, lambda _, given: given == given, False)


class Given(ClassifierMixin, BaseEstimator):
    """Its one feature is the probability."""

    def fit(self, X=None, y=None):
        self.classes_, self.n_features_in_ = np.arange(2), 1
        return self

    def predict_proba(self, X):
        return np.c_[1 - X, X]

    def predict(self, X):
        return 1 * (X[:, 0] > 0.5)


def answers_above(p, cutoff):
    return np.where(np.maximum(p, 1 - p) >= cutoff, p > 0.5, np.nan)


def controlled(draw, witnesses, method, *arguments, **options):
    """Every cutoff that MAPIE finds valid. It may learn its order from the rows that ours does."""
    controller = BinaryClassificationController(*arguments, CONFIDENCE, fwer_method=method, **options)
    if method == "split_fixed_sequence":
        rest = draw.split.independent(draw.left, np.random.default_rng(0)) > 0
        controller.learn_fixed_sequence_order(draw.p[rest], draw.labels[rest], LEVELS, binary=True)
    return np.ravel(controller.calibrate(*witnesses[:2]).valid_predict_params)


def error_rate(draw, random, has_peer):
    witnesses, grid = draw.witnesses(random), np.linspace(0.5, 0.995, 100)[:, None]
    cutoffs = [promises.error_cutoff(draw, witnesses, ERROR_RATE)]
    for method in METHODS * has_peer:
        options = {"best_predict_param_choice": "abstention_rate", "list_predict_params": grid}
        valid = controlled(draw, witnesses, method, answers_above, WRONG_ANSWERS, ERROR_RATE, **options)
        cutoffs.append(min(valid, default=None))
    truths = [promises.true_error(each) for each in cutoffs]
    return truths[0][0] <= ERROR_RATE, [share for _, share in truths]


def recall(draw, random, has_peer):
    positives = draw.witnesses(random, draw.labels == 1)
    cutoffs = [promises.recall_cutoff(positives, RECALL)]
    for method in METHODS * has_peer:
        cutoffs.append(
            max(controlled(draw, positives, method, Given().predict_proba, "recall", RECALL), default=0)
        )
    truths = [promises.true_recall(each) for each in cutoffs]
    return truths[0][0] >= RECALL, [share for _, share in truths]


def sets(draw, random, has_peer):
    witnesses = p, labels, _ = draw.witnesses(random)
    coverage, size = promises.true_coverage(promises.sets_cutoff(witnesses, COVERAGE))
    if not has_peer:
        return coverage, [size]
    peer = SplitConformalClassifier(Given().fit(), COVERAGE, "lac").conformalize(p[:, None], labels)
    _, members = peer.predict_set((np.arange(10_000)[:, None] + 0.5) / 10_000)
    return coverage, [size, members.sum(axis=1).mean()]


def line(kind, units, has_groups, draws):
    random = np.random.default_rng([units, has_groups])
    results = [kind(Draw.of(units, has_groups, random), random, at < PEER_DRAWS) for at in range(draws)]
    held, ours, *theirs = (
        np.mean([each for each, _ in results]),
        *np.mean([each for _, each in results[:PEER_DRAWS]], 0),
    )
    peers = ", ".join(f"{each:.3f}" for each in theirs)
    return kind.__name__, f"{units} {'groups' if has_groups else 'rows'}", f"{held:.1%}", f"{ours:.3f}", peers


def main(draws=2000):
    warnings.simplefilter("ignore")  # MAPIE's, where it finds no cutoff
    print(f"Promised: {CONFIDENCE:.0%} of {draws} draws; for sets, a mean coverage of {COVERAGE:.0%}.")
    print("It gives: the share answered, the share called positive (less is better), or the size of a set.")
    cases = product((error_rate, recall, sets), (1000, 4000), (False, True))
    print_table(["guarantee", "data", "held", "it gives", "MAPIE"], [line(*each, draws) for each in cases])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
