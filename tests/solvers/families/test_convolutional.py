"""Convolutional networks: their layers against PyTorch's own, and their training on made-up images."""

import sys
import weakref
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled, Damaged, Unsupported
from riskmin.solvers.core.family import PACE, Cost
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet, Validation
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.run import Run, WorkKey
from riskmin.solvers.core.settings import FitSettings, ImageOptions
from riskmin.solvers.families.convolutional import layout
from riskmin.solvers.families.convolutional.family import CnnFamily, CnnOptions
from riskmin.solvers.families.convolutional.model import Committee
from riskmin.solvers.families.convolutional.schedule import Schedule
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.training import train, work_of
from tests.support.needs import needs
from tests.support.pictures import bars

needs("torch")
import torch  # noqa: E402

SOFTMAX = FitSettings(family="cnn", loss="logistic", multiclass="softmax")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On busy cores, two take several times as long over such small images."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_count", 1)
        yield


def fitted(images, labels, weights=None, run=None, epochs=6, seconds=3600.0, **options):
    settings = FitSettings(
        family="cnn",
        options=CnnOptions(**{"channels": 4, "device": "cpu"} | options),
        image=ImageOptions(list(images.shape[1:])),
        max_epochs=epochs,
        max_seconds=seconds,
    )
    weights = np.ones(len(labels)) if weights is None else weights
    return train(TrainingSet(Matrix(flat(images)), labels, weights), settings, run=run)


def flat(images):
    return images.reshape(len(images), -1)


def answers(fit, images):
    return fit.model.decide(fit.model.scores(flat(images)))


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 30, 1), (9, 17, 3), (28, 28, 1), (45, 64, 3)])
def test_the_arrays_score_as_pytorch_does(shape, classes):
    from riskmin.solvers.families.convolutional.network import TorchNetwork, as_scores

    torch.manual_seed(0)
    network, images = TorchNetwork(shape[2], layout.blocks(shape, 3), classes), 2 * torch.randn(6, *shape) + 1
    for _ in range(20):  # so that batch normalisation has something to fold in
        network(images.permute(0, 3, 1, 2))
    expected = as_scores(1.5 * network.eval()(images.permute(0, 3, 1, 2)).detach().numpy())
    plain = np.zeros(shape[2]), np.ones(shape[2])
    model = Committee(scoring_of(SOFTMAX, classes), shape, *plain, [network.exported(1.5)])
    rows = flat(images.numpy())
    model.check(rows.shape[1], None)
    np.testing.assert_allclose(model.scores(rows), expected, atol=2e-5)
    np.testing.assert_allclose(model.scores(sparse.csr_array(rows[4:5])), model.scores(rows)[4:5], rtol=1e-12)


@pytest.fixture(scope="module")
def fit():
    return fitted(*bars(400), members=2)


def test_it_learns_shapes_wherever_they_stand(fit):
    images, labels = bars(200, seed=1)
    probabilities = fit.model.probabilities(fit.model.scores(flat(images)))
    assert fit.converged and fit.metrics.epochs == pytest.approx(12) and len(fit.model.members) == 2
    assert np.mean(answers(fit, images) == labels) > 0.97
    assert probabilities[np.arange(200), labels].mean() > 0.93  # more than the smoothed labels' own share


def test_its_figures_are_those_of_the_stored_model(fit):
    images, labels = bars(400)
    risk = fit.model.risk(fit.model.scores(flat(images)), labels, np.ones(400))
    assert fit.metrics.risk == pytest.approx(risk, abs=0.01)


def test_a_seed_gives_the_same_network_and_members_differ(fit):
    again, (first, second) = fitted(*bars(400)), fit.model.members
    np.testing.assert_array_equal(again.model.members[0].coef, first.coef)
    assert not np.allclose(first.coef, second.coef)


def test_weights_decide_between_rows_that_disagree():
    images, labels = bars(200, classes=2)
    both = np.vstack([images, images]), np.r_[labels, 1 - labels].astype(np.int32)
    fit = fitted(*both, np.repeat([1.0, 9.0], 200), epochs=10)
    assert np.mean(answers(fit, images) == 1 - labels) > 0.9


def test_flipping_makes_mirror_images_alike():
    images, labels = bars(400, classes=4)
    slanted = images[labels > 1], labels[labels > 1] - 2
    errors = [fitted(*slanted, epochs=10, augment=each).metrics.error_rate for each in ("none", "flip")]
    assert errors[0] < 0.05 and errors[1] > 0.25


def test_on_noise_it_stops_early_and_stays_unsure():
    random = np.random.default_rng(0)
    noise = random.normal(size=(1100, 8, 8))  # so that enough rows are set aside to show it beyond chance
    fit = fitted(
        noise[:1000], random.integers(2, size=1000, dtype=np.int32), epochs=30, augment="none", channels=8
    )
    assert fit.metrics.epochs < 29
    assert np.abs(fit.model.probabilities(fit.model.scores(flat(noise[1000:]))) - 0.5).mean() < 0.1


class Clock:
    """A run whose time passes only when it is told to."""

    def __init__(self, seconds):
        self.seconds, self.time_left = 0.0, seconds

    def in_time(self):
        return self.time_left > 0


@pytest.mark.parametrize(("seconds", "steps"), [(10_000, 1000), (300, 290), (2.5, 3)])
def test_the_schedule_ends_with_its_steps_or_before_its_time(seconds, steps):
    run = Clock(seconds)
    schedule, lengths = Schedule(1000, run, spare_steps=10), []
    while not schedule.is_done:
        lengths.append(schedule.step_length)
        run.seconds, run.time_left = run.seconds + 1, run.time_left - 1
        schedule.advance()
    assert len(lengths) == steps and min(lengths) > 0
    assert steps < 10 or (max(lengths) == pytest.approx(1, abs=0.02) and lengths[-1] < 0.01)


@pytest.mark.parametrize(("scoring", "share"), [(0, 0.85), (0.3, 0.7), (9, 0.4)])
@pytest.mark.parametrize("is_helper", [False, True])
def test_no_fold_gets_more_time_than_the_model(fit, monkeypatch, is_helper, scoring, share):
    (images, labels), seconds = bars(9), []
    monkeypatch.setattr(
        CnnFamily, "fit", lambda self, data, settings, run: seconds.append(run.time_left) or fit
    )
    monkeypatch.setattr(
        CnnFamily, "cost", lambda self, settings, size: Cost(scoring=scoring * 4e6 * PACE / 27)
    )
    data = TrainingSet(Matrix(flat(images)), labels, np.ones(9))
    fold = Fold(data, HeldRows(flat(images), None, labels, np.ones(9), np.ones(9)))
    job = data, replace(fit.settings, max_seconds=4e6), Validation([lambda: fold] * 3)
    if is_helper:
        Run().map(work_of(WorkKey("folds"), *job, Run().child(seconds=4e6)))
    else:
        train(*job)
    assert seconds == pytest.approx([share * 1e6] * (4 - is_helper), rel=1e-3)


def test_a_schedule_that_time_has_all_but_taken_away_is_warned_of(fit, monkeypatch):
    def in_forty_steps(schedule):
        schedule.steps, schedule.share = schedule.steps + 1, schedule.share + 1 / 40

    monkeypatch.setattr(Schedule, "advance", in_forty_steps)
    (warning,) = fitted(*bars(80), epochs=100).warnings
    assert warning.code == "few_steps" and "5.0% of its planned steps" in warning.message
    assert not fit.warnings


def test_no_time_still_gives_a_model_and_says_so():
    fit = fitted(*bars(100), seconds=1e-6, members=3)
    assert fit.stop_reason == "max_seconds" and np.isfinite(fit.model.scores(flat(bars(5)[0]))).all()


def test_cancelling():
    reports = []
    with pytest.raises(Cancelled):
        fitted(*bars(100), run=Run(reports.append, lambda: any(each.risk for each in reports)), epochs=10**6)


@pytest.mark.parametrize(
    "damage",
    [
        lambda layer: layer._replace(pool=np.array([0, 1])),
        lambda layer: layer._replace(kernels=layer.kernels[:, :, :, :1], biases=layer.biases[:1]),
        lambda layer: layer._replace(biases=layer.biases * np.float32("nan")),
    ],
)
def test_a_damaged_layer_is_refused(fit, damage):
    member = fit.model.members[0]
    damaged = member._replace(convolutions=[damage(member.convolutions[0]), *member.convolutions[1:]])
    with pytest.raises(Damaged):
        replace(fit.model, members=[damaged]).check(144, None)


def test_asking_for_a_gpu_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Unsupported, match="finds no GPU"):
        fitted(*bars(20), device="cuda")


@pytest.fixture
def failing_gpu(monkeypatch):
    """A GPU whose first step raises `error`. `held` says whether tensors lived as its cache was emptied."""
    devices, training = (import_module(f"{layout.__package__}.{name}") for name in ("devices", "training"))
    gpu = SimpleNamespace(error=None, held=[], tensors=[])

    class Trainer(training._CommitteeTrainer):
        def __init__(self, data, settings, device):
            super().__init__(data, settings, torch.device("cpu"))
            self.fails = device.type == "cuda"

        def _step(self, network, optimiser, images, rows):
            if not self.fails:
                return super()._step(network, optimiser, images, rows)
            gpu.tensors = [weakref.ref(each) for each in (images, network, self.images._stored)]
            raise gpu.error("CUDA error: an illegal memory access was encountered\nSearch for it")

    def empty_cache():
        gpu.held.append(any(each() is not None for each in gpu.tensors))
        if gpu.error is torch.AcceleratorError:
            raise gpu.error

    monkeypatch.setattr(training, "_CommitteeTrainer", Trainer)
    cuda = SimpleNamespace(is_available=lambda: True, empty_cache=empty_cache)
    monkeypatch.setattr(devices, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda}))
    return gpu


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (torch.OutOfMemoryError, "too little free memory"),
        (torch.AcceleratorError, "illegal memory access"),
        (RuntimeError, "The GPU failed"),
        (torch.cuda.DeferredCudaCallError, "The GPU failed"),
    ],
)
def test_after_a_gpu_fails_auto_takes_the_cpu(failing_gpu, error, said):
    failing_gpu.error, (images, labels) = error, bars(20)
    with pytest.raises(Unsupported, match=f'{said}.*Set cnn.device to "cpu"'):
        fitted(images, labels, epochs=1, device="cuda")
    fallen, plain = (fitted(images, labels, epochs=1, device=each) for each in ("auto", "cpu"))
    assert [each.code for each in fallen.warnings] == ["gpu_failed"] and "CPU" in fallen.solver_reason
    assert np.array_equal(fallen.model.scores(flat(images)), plain.model.scores(flat(images)))
    assert failing_gpu.held == [False, False]


def test_a_cancelled_job_gives_the_gpus_memory_back(failing_gpu):
    failing_gpu.error = Cancelled
    with pytest.raises(Cancelled):
        fitted(*bars(20), device="auto")
    assert failing_gpu.held == [False]


def test_a_pytorch_that_cannot_load_is_named(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libcudnn.so.9: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch")
    with pytest.raises(Unsupported, match=r"libcudnn.*pip install --force-reinstall torch"):
        fitted(*bars(20))


def test_a_gpu_is_used_where_there_is_one():
    needs("gpu")
    fit, (images, labels) = fitted(*bars(400), device="auto", epochs=12), bars(200, seed=1)
    assert "GPU" in fit.solver_reason and np.mean(answers(fit, images) == labels) > 0.97
