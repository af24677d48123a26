"""Several small networks, trained side by side on ramps. The mean of their scores is one wider network.

Each keeps a running mean of its weights, so a stage needs no falling step to be a finished model.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy import linalg

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.results import FINISHED, Fit, StopReason
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.core.stages import Stage, Stages, Trail
from riskmin.solvers.families.neural import ramps
from riskmin.solvers.families.neural.network import Layer, Mlp
from riskmin.solvers.families.neural.optimiser import SQUARES_DECAY, move_rows
from riskmin.solvers.families.neural.options import batch_size, most_updates
from riskmin.solvers.families.neural.training import finished, report, require_finite
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.objective import losses

_STEP, _MOMENTUM, _WARM_UP = 0.008, 0.9, 10
_DROPOUT = 0.2
_FIRST_SIZE, _LAST_SIZE = 0.5, 0.3  # of those layers' outputs, at the start
_SELECTION = 1.5  # the penalty on the length of each column's weights, in cases. It silences idle columns
_CASES_A_COLUMN = 10  # with fewer, that penalty would silence them all
_MEMORY = 0.25  # the share of the updates so far that the running mean is of, roughly
_STRIDE = 4  # updates between two renewals of that mean, and of the penalty
_FIRST_STOP, _GROWTH = 4, 1.25  # of the updates, from stage to stage
_PATIENCE = 2  # stages without gain
_LEAST_EPOCHS, _LEAST_UPDATES = 2, 25  # before which that does not count
_LEAST_GAIN = 0.05  # times the loss over the root of the held cases: a sliver of its standard error
_LEAST_LOSS = 0.05  # counts for any below it, where the classes are as good as told apart
_UNVALIDATED_UPDATES = 200
_ROWS, _REPORTED_ROWS = 512, 2000


class _Committee:
    """A layer's weights have the members' one below another, except that the first has them side by side."""

    def __init__(self, data: TrainingSet, settings: PenalisedSettings) -> None:
        data, options = data.expanded(), settings.options
        self._random = random = np.random.default_rng(settings.seed)
        self._scoring, self._members, self.updates = scoring_of(settings, data.classes), options.members, 0
        self.inputs, present = ramps.learn(data), np.flatnonzero(data.weights)
        self._rows = self.inputs.of(data.features.values[present])
        (subproblem,) = self._scoring.subproblems
        self._loss, self._codes = subproblem.loss, subproblem.codes(data.labels[present])
        self._weights, self._cases = data.weights[present] / data.weights[present].mean(), data.cases.sum()
        self.lam = settings.strength(float(data.weights.sum()))
        self._step = settings.solver_options.get("step", _STEP)
        self._momentum = settings.solver_options.get("momentum", _MOMENTUM)
        self._batch_size = batch_size(settings, len(present))
        self._batches = self._endless_batches()

        members, owners, sizes = (
            options.members,
            self.inputs.owners,
            [*options.hidden, self._loss.score_count],
        )
        shapes = [(len(owners), members * sizes[0]), *((members * a, b) for a, b in pairwise(sizes))]
        weights = [random.standard_normal(shape, np.float32) for shape in shapes]
        spanning = owners.max() + 1  # the other ramps start at 0, so that the network starts smooth
        weights[0][spanning:] = 0.0
        weights[0] *= _FIRST_SIZE / math.sqrt(self._rows[:, :spanning].var(axis=0).sum() + 0.01)
        for own, inputs in zip(weights[1:], sizes, strict=False):
            own *= (_LAST_SIZE if own is weights[-1] else 1.0) / math.sqrt(inputs)
        biases, logs = [np.zeros((1, members * size), np.float32) for size in sizes], np.log(data.shares)
        biases[-1][:] = np.tile(logs[1:] - logs[0] if data.classes == 2 else logs - logs.mean(), members)
        self._layers = list(map(Layer, weights, biases))
        self._parts = weights + biases
        self._means, self._squares, self.kept = ([0 * each for each in self._parts] for _ in range(3))
        self._decays = [np.full(len(each), min(2 * self.lam, 1e30), np.float32) for each in weights]
        self._decays += [np.zeros(1, np.float32) for _ in biases]
        entries = self._batch_size * members * max(sizes)
        self._masks = np.float32(1 / (1 - _DROPOUT)) * (random.random(4 * entries, np.float32) >= _DROPOUT)

    @property
    def epochs(self) -> float:
        return self.updates / math.ceil(len(self._rows) / self._batch_size)

    def _endless_batches(self) -> Iterator[np.ndarray]:
        count = len(self._rows)
        while True:
            yield from np.array_split(self._random.permutation(count), math.ceil(count / self._batch_size))

    def _by_member(self, values: np.ndarray) -> np.ndarray:
        """A view, as members x rows x units."""
        return values.reshape(len(values), self._members, -1).transpose(1, 0, 2)

    def _stacked(self, weights: np.ndarray) -> np.ndarray:
        return weights.reshape(self._members, -1, weights.shape[1])

    def _outputs(self, layers: list[Layer], rows: np.ndarray, drops: bool) -> list[np.ndarray]:
        outputs = [rows @ layers[0].weights]
        for below, (weights, _) in pairwise(layers):
            start = self._random.integers(len(self._masks) - outputs[-1].size) if drops else len(self._masks)
            _rectify(outputs[-1], below.biases[0], self._masks[start:])
            own = np.empty((len(rows), self._members * weights.shape[1]), np.float32)
            np.matmul(self._by_member(outputs[-1]), self._stacked(weights), out=self._by_member(own))
            outputs.append(own)
        outputs[-1] += layers[-1].biases
        return outputs

    def gradients(self, rows: np.ndarray, drops: bool = True) -> list[np.ndarray]:
        """Of the sum of the members' mean losses: for each layer's weights, and then for the biases."""
        batch, members = self._rows[rows], self._members
        *outputs, scores = self._outputs(self._layers, batch, drops)
        scores = scores.reshape(len(rows) * members, -1).astype(np.float64)
        residuals = losses.evaluate(self._loss, self._codes[rows].repeat(members), scores)[1]
        residuals[np.abs(residuals) < 1e-12] = 0.0  # or products would be subnormal, and slow
        slopes = (residuals.reshape(len(rows), -1) * self._weights[rows, None] / len(rows)).astype(np.float32)
        of_weights, of_biases = [], [slopes.sum(axis=0, keepdims=True)]
        for below, (weights, _) in zip(outputs[::-1], self._layers[::-1], strict=False):
            own, slopes = self._by_member(slopes), np.empty_like(below)
            of_weights.append((self._by_member(below).transpose(0, 2, 1) @ own).reshape(weights.shape))
            product = np.multiply if weights.shape[1] == 1 else np.matmul  # which is slow on one column
            product(own, self._stacked(weights).transpose(0, 2, 1), out=self._by_member(slopes))
            of_biases.append(_pass_back(slopes, below, np.float32(1 / (1 - _DROPOUT * drops))))
        return [batch.T @ slopes, *of_weights[::-1], *of_biases[::-1]]

    def update(self) -> None:
        if self.updates % _STRIDE == 0:
            first, owners = self._parts[0], self.inputs.owners
            lengths = np.sqrt(np.bincount(owners, np.einsum("ij,ij->i", first, first)) / first.shape[1])
            self._decays[0][:] = min(2 * self.lam, 1e30) + _SELECTION / max(
                self._cases, _CASES_A_COLUMN * len(lengths)
            ) / (lengths[owners] + 1e-3)
        self.updates = count = self.updates + 1
        rate = self._step * min(count / _WARM_UP, 1.0) * math.sqrt(1.0 - SQUARES_DECAY**count)
        step, momentum = np.float32(rate / (1.0 - self._momentum**count)), np.float32(self._momentum)
        state = self._parts, self.gradients(next(self._batches)), self._means, self._squares, self._decays
        for values, gradient, means, squares, decays in zip(*state, strict=True):
            move_rows(np.arange(len(decays)), values, gradient, means, squares, step, momentum, decays, True)
        if count % _STRIDE == 0 or count < 5 * _STRIDE:
            share = np.float32(min((_STRIDE if count > 5 * _STRIDE else 1) / (_MEMORY * count), 1.0))
            self.kept = [old + share * (new - old) for old, new in zip(self.kept, self._parts, strict=True)]

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        layers = _layers(self.kept)
        parts = [
            self._outputs(layers, inputs[rows], False)[-1] for rows in threads.chunks(len(inputs), _ROWS)
        ]
        return self._by_member(np.vstack(parts)).mean(axis=0, dtype=np.float64)

    def report(self, settings: PenalisedSettings, run: Run) -> None:
        """Of some of the training rows."""
        some, network = slice(None, None, 1 + len(self._rows) // _REPORTED_ROWS), self.network(self.kept)
        rows = self.scores(self._rows[some]), self._codes[some], self._weights[some]
        report(network, self.lam, self.epochs, network.risk(*rows), network.error_rate(*rows), settings, run)

    def network(self, kept: list[np.ndarray]) -> Mlp:
        (first, *middle, last), (steps, centres, heights, _) = _layers(kept), self.inputs
        weights = (first.weights * heights[:, None]).astype(np.float32)
        layers = [Layer(weights, first.biases[0] - centres @ weights)]
        layers += [Layer(linalg.block_diag(*self._stacked(own)), biases[0]) for own, biases in middle]
        layers += [Layer(last.weights / self._members, self._by_member(last.biases).mean(axis=0)[0])]
        return Mlp(self._scoring, layers, steps)


def _layers(parts: list[np.ndarray]) -> list[Layer]:
    return list(map(Layer, parts, parts[len(parts) // 2 :]))


@compiled
def _rectify(values: np.ndarray, biases: np.ndarray, masks: np.ndarray) -> None:
    """Without masks, no unit is dropped."""
    width = len(biases)
    for row in range(len(values)):
        for unit in range(width):
            values[row, unit] = max(values[row, unit] + biases[unit], np.float32(0.0))
        own = masks[row * width : (row + 1) * width]
        for unit in range(len(own)):
            values[row, unit] *= own[unit]


@compiled
def _pass_back(slopes: np.ndarray, outputs: np.ndarray, factor: np.float32) -> np.ndarray:
    """Through `_rectify`. Returns the biases' gradient."""
    sums = np.zeros((1, slopes.shape[1]), np.float32)
    for row in range(len(slopes)):
        for unit in range(slopes.shape[1]):
            slopes[row, unit] = own = slopes[row, unit] * (factor * np.float32(outputs[row, unit] > 0))
            sums[0, unit] += own
    return sums


class Updates(Stages):
    """A stage is a quarter more updates. Its state is the kept weights, and its figure the epochs."""

    settings: PenalisedSettings
    in_threads = True

    def __init__(self, data: TrainingSet, settings: PenalisedSettings, run: Run) -> None:
        self._data, self.settings, self.run = data, settings, run
        self._stops = [_most_updates(data, settings)]
        while self._stops[0] > _FIRST_STOP:
            self._stops.insert(0, int(self._stops[0] / _GROWTH))
        self.count = len(self._stops)

    def of_all_rows(self, held: HeldRows | None, run: Run, first: int) -> Iterator[Stage]:
        whole = self._whole = _Committee(self._data, self.settings)
        meaning = whole.network(whole.kept)
        for scored in self._judged(whole, held, run):
            if run.is_due(whole.updates):
                whole.report(self.settings, run)
            yield Stage(whole.kept, (whole.epochs,), meaning, scored)

    def of_fold(self, fold: Fold, run: Run, first: int) -> Iterator[Arrays]:
        with threads.checked_by(run.insist):
            committee = _Committee(fold.training, self.settings)
        return self._judged(committee, fold.held, run)

    def _judged(self, committee: _Committee, held: HeldRows | None, run: Run) -> Iterator[Arrays]:
        rows = (held.own_features, held.reference_rows) if held else ()
        inputs = [committee.inputs.of(each) for each in rows if each is not None]
        for stop in self._stops:
            _advance(committee, stop, run)
            scores = [committee.scores(each) for each in inputs]
            yield held.with_scores(scores[0], scores[1] if scores[1:] else None) if held else {}

    def is_exhausted(self, trail: Trail) -> bool:
        risks, last = [each.limited_risk for each in trail.losses], trail.losses[-1]
        if self._stops[len(risks) - 1] < _LEAST_UPDATES or trail.figures[-1][0] < _LEAST_EPOCHS:
            return False
        gain = min(risks[:-_PATIENCE]) - min(risks[-_PATIENCE:])
        return gain < _LEAST_GAIN * max(last.limited_risk, _LEAST_LOSS) / math.sqrt(last.cases)

    def finish(self, best: Stage | None, trail: Trail, is_over: bool) -> Fit:
        if not best:
            return train_committee(self._data, self.settings, self.run)
        (epochs,), network = best.figures, self._whole.network(best.state)
        stop_reason: StopReason = (
            "max_seconds" if not is_over else FINISHED if self.is_exhausted(trail) else "max_epochs"
        )
        reason = f"Held-out rows chose {epochs:.3g} epochs."
        return finished(network, self._data, self.settings, epochs, stop_reason, reason, self.run)


def train_committee(data: TrainingSet, settings: PenalisedSettings, run: Run) -> Fit:
    """Where no rows are held out."""
    committee = _Committee(data, settings)
    most = min(_UNVALIDATED_UPDATES, _most_updates(data, settings))
    with suppress(OutOfTime):
        _advance(committee, most, run)
    stop_reason: StopReason = "max_seconds" if committee.updates < most else FINISHED
    reason = f"No rows are held out to stop by, so there are {committee.updates} updates."
    network = committee.network(committee.kept)
    return finished(network, data, settings, committee.epochs, stop_reason, reason, run)


def _most_updates(data: TrainingSet, settings: PenalisedSettings) -> int:
    """An epoch is a pass over the copies of the rows, which may be far fewer than their cases."""
    return most_updates(settings, int(np.count_nonzero(data.expanded().weights)))


def _advance(committee: _Committee, stop: int, run: Run) -> None:
    """It gets one update however late it is."""
    while committee.updates < stop:
        if committee.updates:
            run.insist()
        with np.errstate(over="ignore", invalid="ignore"):
            committee.update()
    require_finite(float(committee.kept[-1].sum()))
