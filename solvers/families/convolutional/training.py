"""Training convolutional networks with no settings, one after another, in the time that the run has."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize, special
from torch.nn import functional

from riskmin.solvers.compute import threads
from riskmin.solvers.core import metrics
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.results import FINISHED, Fit, Metrics, Notice, StopReason
from riskmin.solvers.core.run import Progress, Run
from riskmin.solvers.core.settings import FitSettings, full_shape
from riskmin.solvers.families.convolutional import layout
from riskmin.solvers.families.convolutional.batches import Images
from riskmin.solvers.families.convolutional.model import Committee, Network
from riskmin.solvers.families.convolutional.network import TorchNetwork, as_scores
from riskmin.solvers.families.convolutional.schedule import Schedule
from riskmin.solvers.objective import losses

BATCH_SIZE, _LEAST_BATCHES = 128, 8
STEP, MOMENTUM, DECAY, SMOOTHING = 0.2, 0.9, 5e-4, 0.1
_EPOCHS, _LEAST_STEPS = 40, 500
_USEFUL_STEPS = 30  # with fewer, the fit counts as cut short
_AMPLE_SHARE = 0.1  # of the planned steps. With fewer, the model has a warning
_MOST_ASIDE = 1000
_NATIVE_BFLOAT16 = ("avx512_bf16", "amx_bf16")
_PATIENCE = 0.4  # of the schedule
_MOST_SCORED = 5000  # training rows, for the model's figures
_SCORING_COST = 0.4  # of a step, for as many images


class _Trained(NamedTuple):
    member: Network
    outputs: np.ndarray  # for the rows that the figures are of
    steps: int
    epochs: float | None  # that its schedule had room for, if time cut that


def train_committee(data: TrainingSet, settings: FitSettings, run: Run, device: torch.device) -> Fit:
    data, options = data.expanded(), settings.options
    trainer, trained = _CommitteeTrainer(data, settings, device), list[_Trained]()
    for left in range(options.members, 0, -1):
        if not trained or run.in_time():
            trained.append(trainer.train(run.child(seconds=run.time_left / left), len(trained)))
    scoring, images = scoring_of(settings, data.classes), trainer.images
    model = Committee(scoring, trainer.shape, images.centre, images.spread, [each.member for each in trained])

    scores = as_scores(np.mean([each.outputs for each in trained], axis=0))
    labels, shares = data.labels[trainer.scored], data.weights[trainer.scored]
    (subproblem,), shares = scoring.subproblems, shares / shares.sum()
    row_losses = losses.evaluate(subproblem.loss, subproblem.codes(labels), scores)[0]
    last = trainer.report(run, float(shares @ row_losses), model.error_rate(scores, labels, shares))
    figures = Metrics.of(last, metrics.standard_error(row_losses, shares, len(labels)), model.nonzeros)
    is_whole = len(trained) == options.members and all(
        each.steps >= min(_USEFUL_STEPS, trainer.planned_steps) for each in trained
    )
    stop_reason: StopReason = FINISHED if is_whole else "max_seconds"
    reason = (
        f"Each network had {trainer.epochs / len(trained):.3g} epochs on the "
        f"{'GPU' if trainer.device.type == 'cuda' else 'CPU'}, with steps that rose and then fell."
    )
    if hurried := [each.epochs for each in trained if each.epochs is not None]:
        settings = replace(settings, max_epochs=max(round(float(np.mean(hurried))), 1))
    fit = Fit(model, settings, None, "sgd", reason, stop_reason, "none", figures)
    if is_whole and (share := min(each.steps for each in trained) / trainer.planned_steps) < _AMPLE_SHARE:
        message = (
            f"A network had time for only {share:.1%} of its planned steps, and the model gets "
            f"{figures.error_rate:.1%} of the training rows wrong. Raise max_seconds."
        )
        return fit.with_warning(Notice("few_steps", message))
    return fit


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16, where the processor has instructions for it. Elsewhere it would be slower."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = any(has for name, has in torch.cpu.get_capabilities().items() if name in _NATIVE_BFLOAT16)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


class _CommitteeTrainer:
    def __init__(self, data: TrainingSet, settings: FitSettings, device: torch.device) -> None:
        assert settings.image and settings.image.shape
        self._data, self._settings, self.shape = data, settings, full_shape(settings.image.shape)
        self.device, present = device, np.flatnonzero(data.weights)
        self.images = Images(data.features, data.weights / data.weights.sum(), self.shape, self.device)
        self._labels = torch.from_numpy(data.labels.astype(np.int64)).to(self.device)
        weights = data.weights / data.weights[present].mean()
        self._weights = torch.from_numpy(weights.astype(np.float32)).to(self.device)
        self.scored = np.sort(np.random.default_rng(0).permutation(present)[:_MOST_SCORED])
        self._size = max(min(BATCH_SIZE, len(present) // _LEAST_BATCHES), 2)
        self.epochs, self._iterations, self.planned_steps = 0.0, 0, 0

    def train(self, run: Run, number: int) -> _Trained:
        """Each member has its own first weights, order of rows, and rows set aside."""
        (_, labels, weights, *_), settings = self._data, self._settings
        random = np.random.default_rng([settings.seed, number])
        rows, aside = self._data.split.set_aside(labels, weights, random, _MOST_ASIDE)
        batches = max(len(rows) // self._size, 1)
        self.planned_steps = batches * (settings.max_epochs or max(_EPOCHS, _LEAST_STEPS // batches))
        spare_steps = 3 + _SCORING_COST * (len(self.scored) + len(aside)) / self._size
        schedule, network = Schedule(self.planned_steps, run, spare_steps), self._new_network(random)

        best, least, best_share, outputs = network, None, 0.0, np.zeros(0)
        for _ in self._epochs(network, rows, batches, schedule, random):
            if not len(aside) or not run.in_time():
                continue
            own = self._outputs(network, aside)
            briers = metrics.brier(special.softmax(own, axis=1), labels[aside])
            # The schedule's end is usually best, so an earlier network must be better beyond chance.
            if least is None or not _is_clearly_worse(briers, least, weights[aside]):
                best, outputs, best_share = copy.deepcopy(network), own, schedule.share
                least = briers if least is None or weights[aside] @ (briers - least) < 0 else least
            elif schedule.share - best_share > _PATIENCE:
                break
        sharpening = _sharpening(outputs, labels[aside], weights[aside]) if len(outputs) else 1.0
        if not run.in_time():  # there is no time for more
            self.scored = self.scored if number else self.scored[:: 1 + len(self.scored) // (2 * BATCH_SIZE)]
        room = schedule.steps / schedule.share
        epochs = room / batches if room < self.planned_steps - 0.5 else None
        outputs = sharpening * self._outputs(best, self.scored)
        return _Trained(best.exported(sharpening), outputs, schedule.steps, epochs)

    def report(self, run: Run, risk: float, error_rate: float) -> Progress:
        return run.report(
            self._iterations, self.epochs, risk=risk, error_rate=error_rate, complexity=0.0, objective=risk
        )

    def _new_network(self, random: np.random.Generator) -> TorchNetwork:
        torch.manual_seed(int(random.integers(2**63)))
        blocks = layout.blocks(self.shape, self._settings.options.channels)
        network = TorchNetwork(self.shape[2], blocks, self._data.classes)
        return network.to(self.device, memory_format=torch.channels_last)

    def _epochs(
        self,
        network: TorchNetwork,
        rows: np.ndarray,
        batches: int,
        schedule: Schedule,
        random: np.random.Generator,
    ) -> Iterator[None]:
        """Stochastic gradient descent with Nesterov's momentum. It pauses after each epoch, whole or not."""
        optimiser = torch.optim.SGD(
            network.parameters(), STEP, MOMENTUM, weight_decay=DECAY, nesterov=True, fused=True
        )
        augment, run = self._settings.options.augment, schedule.run
        totals = torch.zeros(3, device=self.device)  # of the weight, the loss and the mistakes
        while not schedule.is_done:
            order = torch.from_numpy(random.permutation(rows)).to(self.device)
            alterations = self.images.alterations(len(rows), augment, random)
            network.train()
            for batch in threads.chunks(min(batches * self._size, len(rows)), self._size):
                if torch.get_num_threads() != threads.count():
                    torch.set_num_threads(threads.count())
                own = order[batch]
                images = (
                    self.images.plain(own)
                    if augment == "none"
                    else self.images.altered(own, alterations[batch])
                )
                optimiser.param_groups[0]["lr"] = (
                    STEP * schedule.step_length * math.sqrt(self._size / BATCH_SIZE)
                )
                totals += self._step(network, optimiser, images, own)
                schedule.advance()
                self.epochs, self._iterations = self.epochs + 1 / batches, self._iterations + 1
                if run.is_due(self._iterations):
                    weight, loss, mistakes = totals.tolist()
                    self.report(run, loss / weight, mistakes / weight)
                    totals.zero_()
                if schedule.is_done:
                    break
            yield

    def _step(
        self,
        network: TorchNetwork,
        optimiser: torch.optim.Optimizer,
        images: torch.Tensor,
        rows: torch.Tensor,
    ) -> torch.Tensor:
        labels, weights = self._labels[rows], self._weights[rows]
        with mixed_precision(self.device):
            outputs = network(images).float()
        smoothed = functional.cross_entropy(outputs, labels, reduction="none", label_smoothing=SMOOTHING)
        optimiser.zero_grad()
        # By the batch's own weight, or one heavy row would make a step too long.
        (weights @ smoothed / weights.sum().clamp(min=len(rows) / 2)).backward()
        optimiser.step()
        with torch.no_grad():
            plain = functional.cross_entropy(outputs, labels, reduction="none")
            return torch.stack(
                [weights.sum(), weights @ plain, weights @ (outputs.argmax(1) != labels).float()]
            )

    def _outputs(self, network: TorchNetwork, rows: np.ndarray) -> np.ndarray:
        network.eval()
        parts = []
        with torch.no_grad(), mixed_precision(self.device):
            for batch in torch.from_numpy(rows).to(self.device).split(BATCH_SIZE):
                threads.check()
                parts.append(network(self.images.plain(batch)))
        return torch.cat(parts).double().cpu().numpy()


def _is_clearly_worse(briers: np.ndarray, others: np.ndarray, weights: np.ndarray) -> bool:
    shares = weights / weights.sum()
    return bool(
        shares @ (briers - others) > 2.0 * metrics.standard_error(briers - others, shares, len(shares))
    )


def _sharpening(outputs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Smoothed labels leave a network too unsure. This factor on its outputs suits the rows set aside.

    As in Platt's method, one row's worth of doubt keeps it finite where all of them are right.
    """

    def risk(factor: float) -> float:
        logs, doubt = special.log_softmax(factor * outputs, axis=1), 1.0 / (len(labels) + 2)
        return -weights @ ((1.0 - doubt) * logs[np.arange(len(labels)), labels] + doubt * logs.mean(axis=1))

    return float(optimize.minimize_scalar(risk, bounds=(0.05, 4.0)).x)
