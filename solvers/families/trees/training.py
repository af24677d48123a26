"""Growing a forest. Each row is scored by the trees that did not see it, which also chooses `min_leaf`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from solvers.compute import threads
from solvers.core import metrics
from solvers.core.folds import TrainingSet
from solvers.core.results import Fit, Metrics, StopReason
from solvers.core.run import Progress, Run
from solvers.core.settings import FitSettings
from solvers.families.trees import bins
from solvers.families.trees.forest import Forest, Trees, add_chances, as_scores, join
from solvers.families.trees.growing import Data, Grown, Limits, grow
from solvers.objective import multiclass

_MIN_LEAVES = (1, 3, 10, 30)
_PILOT_ROWS, _LEAST_PILOT = 300_000, 6  # a pilot's trees have this many rows between them


def train_forest(training: TrainingSet, settings: FitSettings, run: Run) -> Fit:
    (features, labels, weights), options = training, settings.options
    cuts = bins.learn(features, weights > 0)
    codes = bins.binned(cuts, features.values)
    data = Data(codes, codes.T.copy(), cuts.categorical, labels.astype(np.int32), training.classes)
    max_features = options.max_features or max(math.isqrt(len(cuts.categorical)), 1)

    def plant(min_leaf: int) -> _Grove:
        limits = Limits(options.max_depth or len(labels), min_leaf, max_features)
        return _Grove(data, weights / weights.max(), limits, settings.seed)

    grove, cut_short = plant(options.min_leaf or _MIN_LEAVES[0]), False
    reason = "Each tree splits greedily on a bootstrap sample."
    if options.min_leaf is None:
        pilot = min(max(_PILOT_ROWS // len(labels), _LEAST_PILOT), (options.trees + 1) // 2)
        grove.extend(pilot, run.child("validation"))
        for larger in map(plant, _MIN_LEAVES[1:]):
            larger.extend(pilot, run.child("validation"))
            if (cut_short := larger.cut_short) or not larger.endless_risk() < grove.endless_risk():
                break
            grove = larger
        reason += f" Out-of-bag rows chose min_leaf {grove.limits.min_leaf}."
    grove.extend(options.trees, run)

    importances = np.zeros(features.width)
    importances[cuts.places >= 0] = grove.gains / (grove.gains.sum() or 1.0)
    forest = Forest(cuts, join(grove.trees), data.classes, importances)
    chosen = replace(options, min_leaf=grove.limits.min_leaf, max_features=max_features)
    figures = Metrics.of(grove.report(run), metrics.standard_error(*grove.out_of_bag()[:2]), forest.nonzeros)
    stop_reason: StopReason = "max_seconds" if cut_short or grove.cut_short else "epsilon"
    return Fit(forest, replace(settings, options=chosen), None, "cart", reason, stop_reason, "none", figures)


class _Grove:
    """The trees so far. A tree depends on the seed and its number alone, and sums are taken in order."""

    def __init__(self, data: Data, weights: np.ndarray, limits: Limits, seed: int) -> None:
        self._data = data
        self._weights = weights
        self.limits = limits
        self._seed = seed
        self.cut_short = False
        self._present = np.flatnonzero(weights)
        self.trees: list[Trees] = []
        self.gains = np.zeros(data.codes.shape[1])
        # By row, over the trees that did not see it: their number, probabilities and Brier scores.
        self._votes, self._briers = np.zeros(len(weights)), np.zeros(len(weights))
        self._totals = np.zeros((len(weights), data.classes))

    def extend(self, count: int, run: Run) -> None:
        for turn, (grown, unseen, chances) in enumerate(self._grown(count, run), 1):
            self.cut_short |= not grown.complete
            if grown.complete or not self.trees:
                self.trees.append(grown.tree)
                self.gains += grown.gains
                self._votes[unseen] += 1
                self._totals[unseen] += chances
                self._briers[unseen] += metrics.brier(chances, self._data.labels[unseen])
                # On many rows, the figures cost a tenth of a tree.
                if (turn % 8 == 0 or len(self._present) < 10_000) and run.is_due(turn):
                    self.report(run)

    def _grown(self, count: int, run: Run) -> Iterator[tuple[Grown, np.ndarray, np.ndarray]]:
        while len(self.trees) < count and not (self.cut_short and self.trees):
            yield from threads.each(
                partial(self._grow, run), range(len(self.trees), count)[: 8 * threads.count()]
            )

    def _grow(self, run: Run, number: int) -> tuple[Grown, np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        draws = np.bincount(random.choice(self._present, len(self._present)), minlength=len(self._weights))
        grown = grow(self._data, draws * self._weights, self.limits, random, run)
        unseen = self._present[draws[self._present] == 0]
        chances = np.zeros((len(unseen), self._data.classes))
        add_chances(grown.tree, self._data.codes, unseen, chances)
        return grown, unseen, chances

    def out_of_bag(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows' Brier scores, shares and mistakes. If every tree saw every row, all classes count alike."""
        rows = np.flatnonzero(self._votes) if self._votes.any() else self._present
        totals, labels = self._totals[rows] + (not self._votes.any()), self._data.labels[rows]
        wrong = multiclass.decide(as_scores(totals), self._data.classes, in_pairs=False) != labels
        briers = metrics.brier(totals / totals.sum(axis=1, keepdims=True), labels)
        return briers, self._weights[rows] / self._weights[rows].sum(), wrong

    def report(self, run: Run) -> Progress:
        briers, shares, wrong = self.out_of_bag()
        risk, count = float(shares @ briers), len(self.trees)
        leaves = float(sum(len(tree.leaf_starts) - 1 for tree in self.trees))
        return run.report(
            count,
            float(count),
            risk=risk,
            error_rate=float(shares @ wrong),
            complexity=leaves,
            objective=risk,
        )

    def endless_risk(self) -> float:
        """The Brier score of endless trees, without bias: the mean product of two different trees' errors."""
        rows = np.flatnonzero(self._votes > 1)
        if not len(rows):
            return math.inf
        votes = self._votes[rows]
        of_sum = votes**2 * metrics.brier(self._totals[rows] / votes[:, None], self._data.labels[rows])
        products = (of_sum - self._briers[rows]) / (votes * (votes - 1))
        return float(np.average(products, weights=self._weights[rows]))
