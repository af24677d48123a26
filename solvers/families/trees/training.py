"""Growing a forest. Each row is scored by the trees that did not see it, which also chooses `min_leaf`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core import metrics
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.results import FINISHED, Fit, HeldOut, Metrics, StopReason
from riskmin.solvers.core.run import Progress, Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.trees import bins
from riskmin.solvers.families.trees.codes import binned
from riskmin.solvers.families.trees.forest import Forest, as_scores, mean_probabilities
from riskmin.solvers.families.trees.growing import Data, Grown, TreeLimits, grow
from riskmin.solvers.families.trees.trees import Trees, add_values, join
from riskmin.solvers.objective import multiclass

_MIN_LEAVES = (1, 3, 10, 30)
_PILOT_ROWS, _LEAST_PILOT = 300_000, 6  # a pilot's trees have this many rows between them, or fewer long ones
_ENOUGH_TREES = 30
_SEEN = 0.85  # of the rows, by a tree with random splits. It needs no bootstrap to differ from the others
_MOST_MIXED = 0.999  # the trees still put the rows in order


def train_forest(training: TrainingSet, settings: FitSettings, run: Run) -> Fit:
    training, options = training.expanded(), settings.options
    features, labels, weights, *_ = training
    cuts = bins.learn(features, weights > 0)
    codes = binned(cuts, features.values, for_growing=True)
    data = Data(codes, cuts.categorical, labels.astype(np.int32), training.classes)
    max_features = options.max_features or max(math.isqrt(len(cuts.categorical)), 1)
    at_random = options.splits == "random"
    cases_a_row = round(training.cases.sum() / np.count_nonzero(weights))

    def plant(min_leaf: int) -> _GrowingForest:
        limits = TreeLimits(options.max_depth or len(labels), min_leaf, max_features, at_random)
        return _GrowingForest(data, weights / weights.max(), training.split, limits, settings.seed)

    growing, cut_short = plant(math.ceil((options.min_leaf or _MIN_LEAVES[0]) / cases_a_row)), False
    if options.min_leaf is None:
        pilot, trial = (
            min(
                max(_PILOT_ROWS // max(len(labels), features.entries // 100), _LEAST_PILOT),
                (options.trees + 1) // 2,
            ),
            run.trial("validation"),
        )
        growing.extend(pilot, run.child("validation"))
        for larger in map(plant, _MIN_LEAVES[1:]):
            if cut_short := not trial.in_time():
                break
            larger.extend(pilot, trial)
            if (cut_short := larger.cut_short) or not larger.endless_risk() < growing.endless_risk():
                break
            growing = larger
    growing.extend(options.trees, run)
    min_leaf = options.min_leaf or min(growing.limits.min_leaf * cases_a_row, 2**31 - 1)
    reason = (
        f"Each tree takes the best of some random splits, on {_SEEN:.0%} of the rows."
        if at_random
        else "Each tree splits greedily on a bootstrap sample."
    )
    reason += f" Out-of-bag rows chose min_leaf {min_leaf}." * (options.min_leaf is None)

    importances = np.zeros(features.width)
    importances[cuts.places >= 0] = growing.gains / (growing.gains.sum() or 1.0)
    growing.choose_floors()
    forest = Forest(cuts, join(growing.trees), growing.floors, importances)
    used = replace(settings, options=replace(options, min_leaf=min_leaf, max_features=max_features))
    rows, probabilities = growing.out_of_bag()
    scores, cases = as_scores(probabilities), training.cases[rows]
    briers, shares = metrics.brier(probabilities, labels[rows]), weights[rows] / weights[rows].sum()
    figures = Metrics.of(
        growing.report(run), metrics.standard_error(briers, shares, cases.sum()), forest.nonzeros
    )
    stop_reason: StopReason = "max_seconds" if cut_short or growing.cut_short else FINISHED
    # A few trees that time cut short say little about a row, as it is out of bag for a third of them at most.
    trusted = growing.has_unseen_rows and (not growing.cut_short or len(growing.trees) >= _ENOUGH_TREES)
    held = HeldOut(scores, labels[rows], weights[rows], cases, scores[:, 0], training.split[rows])
    return Fit(forest, used, None, "cart", reason, stop_reason, "none", figures, held if trusted else None)


class _GrowingForest:
    """The trees so far. A tree depends on the seed and its number alone, and sums are taken in order."""

    def __init__(self, data: Data, weights: np.ndarray, split: Split, limits: TreeLimits, seed: int) -> None:
        self._data = data
        self._weights = weights
        self.limits = limits
        self._seed = seed
        self.cut_short = False
        self._present = np.flatnonzero(weights)
        self._draw = split.sampler(self._present)
        self.trees: list[Trees] = []
        self.gains = np.zeros(len(data.categorical))
        self.floors = np.zeros(data.classes)
        # By row, over the trees that did not see it: their number, probabilities and Brier scores.
        self._votes, self._briers = np.zeros(len(weights)), np.zeros(len(weights))
        self._totals = np.zeros((len(weights), data.classes))

    def extend(self, count: int, run: Run) -> None:
        for turn, (grown, unseen, probabilities) in enumerate(self._grown(count, run), 1):
            self.cut_short |= not grown.complete
            if grown.complete or not self.trees:
                self.trees.append(grown.tree)
                self.gains += grown.gains
                self._votes[unseen] += 1
                self._totals[unseen] += probabilities
                self._briers[unseen] += metrics.brier(probabilities, self._data.labels[unseen])
                # On many rows, the figures cost a tenth of a tree.
                if (turn % 8 == 1 or len(self._present) < 10_000) and run.is_due(turn):
                    self.report(run)

    def _grown(self, count: int, run: Run) -> Iterator[tuple[Grown, np.ndarray, np.ndarray]]:
        while len(self.trees) < count and not (self.cut_short and self.trees):
            # Past the deadline, each tree that was planned still makes a pass over the rows.
            at_once = threads.count() * min(8, 1 + _PILOT_ROWS // len(self._present))
            yield from threads.each(partial(self._grow, run), range(len(self.trees), count)[:at_once])

    def _grow(self, run: Run, number: int) -> tuple[Grown, np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._seed, number])
        draws = np.zeros(len(self._weights), np.int64)
        draws[self._present] = self._draw(random, _SEEN if self.limits.at_random else None)
        grown = grow(self._data, draws * self._weights, self.limits, random, run)
        unseen = self._present[draws[self._present] == 0]
        probabilities = np.zeros((len(unseen), self._data.classes))
        add_values(grown.tree, self._data.codes, unseen, probabilities)
        return grown, unseen, probabilities

    @property
    def has_unseen_rows(self) -> bool:
        return bool(self._votes.any())

    def out_of_bag(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that some tree did not see, and their probabilities. Failing those, even odds for all."""
        rows = np.flatnonzero(self._votes) if self.has_unseen_rows else self._present
        return rows, mean_probabilities(self._totals[rows] + (not self.has_unseen_rows), self.floors)

    def choose_floors(self) -> None:
        """Mix in the classes' shares: as much as gives the least log loss out of bag, and never none."""
        shares = np.bincount(self._data.labels, self._weights, self._data.classes) / self._weights.sum()
        rows, probabilities = self.out_of_bag()
        labels, weights = self._data.labels[rows], self._weights[rows]
        own = probabilities[np.arange(len(rows)), labels]
        gains = shares[labels] - own
        low, high = 1.0 / (len(self._present) + 1), _MOST_MIXED
        for _ in range(12 * self.has_unseen_rows):  # bisection on the slope: the loss is convex in the mix
            mix = math.sqrt(low * high)
            low, high = (mix, high) if np.sum(weights * gains / (own + mix * gains)) > 0 else (low, mix)
        self.floors = low * shares

    def report(self, run: Run) -> Progress:
        rows, probabilities = self.out_of_bag()
        labels, shares = self._data.labels[rows], self._weights[rows] / self._weights[rows].sum()
        briers = metrics.brier(probabilities, labels)
        wrong = multiclass.decide(as_scores(probabilities), self._data.classes, in_pairs=False) != labels
        risk, count = float(shares @ briers), len(self.trees)
        leaves = float(sum(tree.leaves for tree in self.trees))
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
