"""XGBoost at work on one set of rows. No other file calls it."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson

from riskmin.solvers.compute import threads
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees.boosting import conversion, ratios
from riskmin.solvers.families.trees.boosting.grower import Grower
from riskmin.solvers.families.trees.boosting.inputs import Inputs
from riskmin.solvers.families.trees.boosting.library import xgboost
from riskmin.solvers.families.trees.boosting.model import BoostedTrees
from riskmin.solvers.families.trees.trees import join
from riskmin.solvers.matrix.arrays import Features

_ROW_SHARE = 0.8  # that each tree sees
_LEAST_CURVATURE = 0.1  # in a leaf
_WORTH_THREADS = 100_000  # entries. With fewer, the library's threads mostly wait for each other
_TREES_AT_ONCE = 200  # are read as JSON, which is many times their size


class Booster(Grower):
    """A round has a tree for each score."""

    solver = "xgboost"

    def __init__(self, data: TrainingSet, settings: FitSettings, cores: int) -> None:
        super().__init__(data := data.expanded(), settings)
        options, present = settings.options, np.flatnonzero(data.weights)
        self.trees_a_round = len(self._intercept)
        self._cores = cores if data.features.entries >= _WORTH_THREADS else 1
        # The library keeps the rows' scores for each thread. On another, it would work them out again.
        self._thread = ThreadPoolExecutor(1, "booster")
        self._inputs = inputs = Inputs(data, options, _directions(settings))
        shown = inputs.of(data.features.values[present])
        self._has_missing = _has_missing(shown)
        self._library = None
        if len(inputs.features):  # or every column is constant
            self.training = xgboost.QuantileDMatrix(
                shown, self.labels, weight=self.weights, **self._about(shown)
            )
            self._library = xgboost.Booster(self._parameters(settings), [self.training])
        else:
            self.training = self.rows(data.features.values[present])

    def _about(self, shown: Features) -> dict[str, Any]:
        return {
            "missing": 0,
            "base_margin": np.tile(self._intercept, (shown.shape[0], 1)),
            "feature_types": ["c" if each else "q" for each in self._inputs.bins.categorical],
            "enable_categorical": True,
            "nthread": self._cores,
        }

    def _parameters(self, settings: FitSettings) -> dict[str, Any]:
        options, classes, directions = settings.options, self.scoring.classes, self._inputs.directions
        # XGBoost limits a leaf's curvature, and not its rows. A row has at most this much.
        curvature = 0.25 if classes == 2 else 0.5
        return {
            "objective": "binary:logistic" if classes == 2 else "multi:softprob",
            **({"num_class": classes} if classes > 2 else {}),
            **({"monotone_constraints": tuple(directions)} if any(directions) else {}),
            "eta": options.step,
            "max_leaves": options.leaves,
            "max_depth": math.ceil(math.log2(options.leaves)),
            "min_child_weight": _LEAST_CURVATURE + curvature * (options.min_leaf - 1),
            "subsample": _ROW_SHARE,
            "colsample_bynode": options.column_share,
            "max_cat_to_onehot": 1 if options.levels == "sets" else 257,
            "seed": settings.seed % 2**31,
            "seed_per_iteration": True,  # so that the draws depend on the seed and the round alone
            "nthread": self._cores,
            "verbosity": 0,
        }

    def rows(self, features: Features) -> Any:
        shown = self._inputs.of(features)
        return xgboost.DMatrix(shown, **self._about(shown)) if self._library else shown

    def grow(self) -> None:
        if self._library:
            self._thread.submit(self._library.update, self.training, self.rounds).result()
        self.rounds += 1

    def scores(self, rows: Any, rounds: int = 0) -> np.ndarray:
        """After so many rounds; by default, all."""
        if not self._library:
            return np.tile(self._intercept, (rows.shape[0], 1))
        options: dict[str, Any] = {
            "output_margin": True,
            "iteration_range": (0, rounds),
            "strict_shape": True,
        }
        return self._thread.submit(self._library.predict, rows, **options).result().astype(np.float64)

    def model(self, rounds: int) -> BoostedTrees:
        inputs, parts, gains = self._inputs, [conversion.NO_TREES], np.zeros(len(self._inputs.bins.places))
        for some in (
            threads.chunks(rounds, 1 + _TREES_AT_ONCE // len(self._intercept)) if self._library else ()
        ):
            threads.check()
            stored = orjson.loads(self._library[some].save_raw("json"))  # type: ignore[index]
            trees, own = conversion.convert(
                stored["learner"]["gradient_booster"]["model"], inputs, self._has_missing
            )
            parts.append(trees)
            gains[inputs.features] += own
        shares = ratios.by_feature(gains / (gains.sum() or 1.0), inputs.ratios)
        return BoostedTrees(self.scoring, inputs.bins, join(parts), inputs.ratios, self._intercept, shares)


def _directions(settings: FitSettings) -> dict[int, int]:
    """By feature: the way in which the score may move."""
    return {settings.named[name]: way for name, way in (settings.options.monotone or {}).items()}


def _has_missing(shown: Features) -> np.ndarray:
    if isinstance(shown, np.ndarray):
        return shown.min(axis=0, initial=1) == 0
    return np.bincount(shown.indices[shown.data != 0], minlength=shown.shape[1]) < shown.shape[0]
