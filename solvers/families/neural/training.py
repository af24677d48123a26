"""Training a network with no settings: a fixed schedule, dropout, and rows set aside for stopping."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core import metrics
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.results import ASKED_FOR, FINISHED, Fit, Metrics, StopReason
from riskmin.solvers.core.run import Progress, Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.families.neural.backpropagation import backpropagate
from riskmin.solvers.families.neural.network import Layer, Mlp, is_far_wider, narrowed
from riskmin.solvers.families.neural.optimiser import Optimiser
from riskmin.solvers.matrix.arrays import Features, dense, is_quicker_sparse, sparse_rows
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.objective import losses

_ADAM_STEP, _SGD_STEP = 2e-3, 0.2
_BATCH_SIZE, _LEAST_BATCHES = 256, 8
_EPOCHS, _LEAST_STEPS = 15, 1500
_WIDE, _DROPOUT = 200, 0.2  # so many inputs are redundant enough to lose some
_MOST_ASIDE = 2000


def train_network(data: TrainingSet, settings: PenalisedSettings, run: Run) -> Fit:
    data = data.expanded()
    lam = settings.strength(float(data.weights.sum()))
    trainer = _Trainer(data, settings, run, lam)

    best, least, best_epoch, epoch = trainer.network(), math.inf, 0, 0
    for epoch, (risk, error_rate) in enumerate(trainer.epochs(), 1):
        require_finite(risk)
        network = trainer.network()
        if run.is_due(epoch):
            report(network, lam, trainer.epochs_done, risk, error_rate, settings, run)
        if (brier := trainer.aside_risk(network)) <= least:
            best, least, best_epoch = network, brier, epoch
        elif epoch - best_epoch > trainer.planned / 3:
            break
    cut_short = settings.max_epochs is not None and epoch == settings.max_epochs < trainer.planned
    stop_reason: StopReason = (
        "max_seconds" if trainer.out_of_time else "max_epochs" if cut_short else FINISHED
    )

    reason = (
        "Adam sizes each weight's step, so it needs no tuning." if settings.solver == "auto" else ASKED_FOR
    )
    return finished(best, data, settings, trainer.epochs_done, stop_reason, reason, run)


def require_finite(value: float) -> None:
    if not math.isfinite(value):
        raise Unsupported(
            "The network's weights overflowed. Give a smaller solver_options.step, or scale the data."
        )


def finished(
    network: Mlp,
    data: TrainingSet,
    settings: PenalisedSettings,
    epochs: float,
    stop_reason: StopReason,
    reason: str,
    run: Run,
) -> Fit:
    scores, shares = network.scores(data.features.values), data.weights / data.weights.sum()
    (subproblem,), lam = network.scoring.subproblems, settings.strength(float(data.weights.sum()))
    row_losses = losses.evaluate(subproblem.loss, subproblem.codes(data.labels), scores)[0]
    wrong = network.decide(scores) != data.labels
    last = report(network, lam, epochs, float(shares @ row_losses), float(shares @ wrong), settings, run)
    figures = Metrics.of(last, metrics.standard_error(row_losses, shares, data.cases.sum()), network.nonzeros)
    solver = "adam" if settings.solver == "auto" else settings.solver
    return Fit(network, settings, lam, solver, reason, stop_reason, "none", figures)


def report(
    network: Mlp, lam: float, epochs: float, risk: float, wrong: float, settings: PenalisedSettings, run: Run
) -> Progress:
    squares = (np.square(layer.weights, dtype=np.float64).sum() for layer in network.layers)
    size = float(sum(squares)) if settings.penalty == "l2" else 0.0
    figures = {"risk": risk, "error_rate": wrong, "complexity": size, "objective": risk + lam * size}
    return run.report(math.ceil(epochs), epochs, **figures)


class _Trainer:
    """Its rows are centred, and divided by one number. `network` folds that into the first layer."""

    def __init__(self, data: TrainingSet, settings: PenalisedSettings, run: Run, lam: float) -> None:
        features, labels, weights, *_ = data
        self._settings, self._run, self._values = settings, run, features.values
        self._random = random = np.random.default_rng(settings.seed)
        self._scoring, options = scoring_of(settings, data.classes), settings.solver_options
        (subproblem,) = self._scoring.subproblems
        self.loss, self.codes = subproblem.loss, subproblem.codes(labels)
        self.epochs_done, self.out_of_time = 0.0, False
        self._rows, self._aside = data.split.set_aside(labels, weights, random, _MOST_ASIDE)
        self._weights = weights / weights[self._rows].mean()
        self._inputs, self._centre, self._divisor = _normalised(features, weights / weights.sum())

        self.solver = "adam" if settings.solver == "auto" else settings.solver
        batch_size = options.get("batch_size") or min(_BATCH_SIZE, len(self._rows) / _LEAST_BATCHES)
        self._batches = min(math.ceil(len(self._rows) / batch_size), len(self._rows))
        self.planned = max(_EPOCHS, math.ceil(_LEAST_STEPS / self._batches))
        sizes = [features.width, *settings.options.hidden, self.loss.score_count]
        self._layers = [_random_layer(inputs, outputs, random) for inputs, outputs in pairwise(sizes)]
        decays = [
            min(2.0 * lam / (1.0 if depth else self._divisor**2), 1e30) for depth in range(len(self._layers))
        ]
        # Each of Adam's weights moves about as far whatever the width, so fewer units need longer steps.
        step = (
            _ADAM_STEP * math.sqrt(max(800 / max(sizes[1:-1]), 1.0)) if self.solver == "adam" else _SGD_STEP
        )
        step, momentum = options.get("step", step), options.get("momentum", 0.9)
        self._optimiser = Optimiser(self._layers, self.solver == "adam", step, momentum, decays)

    def epochs(self) -> Iterator[tuple[float, float]]:
        """The risk and the error rate that each met on its way."""
        count = self._settings.max_epochs or self.planned
        for epoch in range(count):
            risk = wrong = seen = 0.0
            for batch, rows in enumerate(np.array_split(self._random.permutation(self._rows), self._batches)):
                if not self._run.in_time():
                    self.out_of_time = True
                    break
                self._optimiser.advance((epoch + (batch + 0.5) / self._batches) / count)
                weights, codes = self._weights[rows], self.codes[rows]
                with np.errstate(over="ignore", invalid="ignore"):
                    values, scores = self._step(self._batch(rows), codes, weights / len(rows))
                    risk, seen = risk + weights @ values, seen + weights.sum()
                wrong += weights @ (self._scoring.decide(scores) != codes)
                self.epochs_done = epoch + (batch + 1) / self._batches
            if seen:
                yield float(risk / seen), float(wrong / seen)
            if self.out_of_time:
                return

    def _step(self, batch: Features, codes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not is_far_wider(batch):
            return backpropagate(self._layers, self.loss, batch, codes, shares, self._optimiser.move)
        columns, first, batch = narrowed(self._layers[0], batch)
        move = partial(self._optimiser.move_some, columns)
        return backpropagate([first, *self._layers[1:]], self.loss, batch, codes, shares, move)

    def _batch(self, rows: np.ndarray) -> Features:
        batch = self._inputs[rows]
        if batch.shape[1] >= _WIDE:
            entries = batch if isinstance(batch, np.ndarray) else batch.data
            entries *= self._random.integers(0, 256, entries.shape, np.uint8) >= round(256 * _DROPOUT)
            entries *= 256 / (256 - round(256 * _DROPOUT))
            if not isinstance(batch, np.ndarray):
                batch.eliminate_zeros()
        return batch

    def network(self) -> Mlp:
        first, *others = self._layers
        weights = (first.weights / self._divisor).astype(np.float32, copy=False)
        biases = first.biases - (self._centre @ weights if self._centre.any() else np.zeros(1))
        return Mlp(
            self._scoring, [Layer(weights, biases), *(Layer(*map(np.copy, layer)) for layer in others)]
        )

    def aside_risk(self, network: Mlp) -> float:
        """Brier's score: unlike the logistic loss, a few confident mistakes cannot swamp it."""
        if not len(self._aside):
            return 0.0
        probabilities = network.probabilities(network.scores(self._values[self._aside]))
        return float(
            self._weights[self._aside] @ metrics.brier(np.asarray(probabilities), self.codes[self._aside])
        )


def _random_layer(inputs: int, outputs: int, random: np.random.Generator) -> Layer:
    weights = np.empty((inputs, outputs), np.float32)
    for rows in threads.chunks(inputs, 1 + 2**22 // outputs):
        threads.check()
        random.standard_normal(dtype=np.float32, out=weights[rows])
        weights[rows] /= math.sqrt(inputs)
    return Layer(weights, np.zeros(outputs, np.float32))


def _normalised(features: Matrix, shares: np.ndarray) -> tuple[Features, np.ndarray, float]:
    """(X - centre) / divisor in float32, with a mean square of 1. Sparse rows are not centred."""
    if features.width > _WIDE and is_quicker_sparse(features.values):  # scipy costs much for each batch
        divisor = math.sqrt(shares @ features.square_norms / features.width) or 1.0
        return (
            sparse_rows(features.values / divisor, np.float32),
            np.zeros(features.width),
            divisor,
        )
    centre, chunks = features.rmatvec(shares[:, None])[:, 0], threads.chunks(features.height, 1024)
    inputs = np.empty(features.values.shape, np.float32)

    def centred(rows: slice) -> np.ndarray:
        return dense(features.values[rows], np.float64) - centre

    def fill(rows: slice) -> None:
        inputs[rows] = centred(rows) / divisor

    squares = threads.each(lambda rows: shares[rows] @ np.square(centred(rows)).mean(axis=1), chunks)
    divisor = math.sqrt(sum(squares))
    divisor = divisor if divisor > 1e-12 * np.abs(centre).max() else 1.0
    threads.each(fill, chunks)
    return inputs, centre, divisor
