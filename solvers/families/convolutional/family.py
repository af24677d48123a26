"""The cnn family: convolutional networks, for rows that are images."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Interval

from riskmin.solvers.core.errors import Unsupported, first_line
from riskmin.solvers.core.family import PACE, CheaperSettings, Cost, Family, Offer, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import option
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.convolutional.layout import multiply_adds

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet

_A_MULTIPLY_ADD, _A_STEP, _TO_IMPORT = 0.04, 5e6, 3e9  # work. The multiply-adds are those of scoring an image
_SCORED_AFTERWARDS = 1000  # rows, about: the service scores some to describe the model
_MOST_CHANNELS = 256
_CHOICES = {"loss": ["logistic"], "penalty": ["none"], "solver": ["sgd"], "multiclass": ["softmax"]}


@dataclass(frozen=True)
class CnnOptions:
    """For `model: "cnn"`."""

    members: Annotated[int, Interval(ge=1, le=100)] = option("Networks, whose scores are averaged.", 1)
    augment: Literal["shift", "flip", "none"] = option(
        "`shift` moves, turns and zooms each training image a little. `flip` also mirrors it.", "shift"
    )
    channels: Annotated[int, Interval(ge=1, le=_MOST_CHANNELS)] = option(
        "Of the first convolution. Later ones have up to eight times as many.", 32
    )
    device: Literal["auto", "cpu", "cuda"] = option("`auto` is a GPU, if the worker has one.", "auto")


class CnnFamily(Family):
    name = "cnn"
    Options = CnnOptions
    choices = _CHOICES
    fields = (*choices, "max_epochs")
    offers = (Offer("logistic", "none", "sgd"),)
    needs_image = True
    fills_its_time = True
    progress_note = "The curves are of altered training images, for one network after another."
    worth_helping = 0

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.convolutional.model import Committee

        return Committee

    def missing_library(self) -> str | None:
        """Loading PyTorch takes seconds and much memory, so only `fit` finds whether that works."""
        if find_spec("torch"):
            return None
        return (
            "model cnn is trained by PyTorch, which is not installed. In riskmin's folder, run "
            "pip install '.[deep]' for the API and each worker, or build its Docker image with DEEP=1."
        )

    def fit(self, data: "TrainingSet", settings: FitSettings, run: Run) -> Fit:
        # By default PyTorch's threads spin for milliseconds as they wait, which on shared cores is ruinous.
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
        try:
            import_module("torch")
        except Exception as error:  # it raises ImportError, OSError or ValueError for a missing part
            cause = first_line(error)
            raise Unsupported(
                f"model cnn is trained by PyTorch, which this worker cannot load: {cause}. Run "
                "pip install --force-reinstall torch for it, and start it again."
            ) from None
        from riskmin.solvers.families.convolutional.devices import on_best_device
        from riskmin.solvers.families.convolutional.training import train_committee

        scoring = _SCORED_AFTERWARDS * self.cost(settings, Size.of(data, 1)).scoring
        afterwards = min(scoring / PACE, run.time_left / 10)
        run = run.child(seconds=run.time_left - afterwards)
        return on_best_device(settings.options.device, partial(train_committee, data, settings, run))

    def memory(self, settings: FitSettings, size: Size) -> float:
        """PyTorch itself, the images, and what a batch leaves in each layer."""
        return 5e8 + 4.0 * size.rows * size.width + 128 * 40.0 * size.width * settings.options.channels

    def cost(self, settings: FitSettings, size: Size) -> Cost:
        """A first model takes a few dozen steps for each member. The schedule fits itself to any more time.

        Scoring has a third of training's arithmetic, but is done by numpy and never on a GPU.
        """
        options, few = settings.options, size._replace(rows=min(size.rows, 2000), fits=1)
        an_image = multiply_adds(settings.image.shape, options.channels) if settings.image else 0
        whole = _TO_IMPORT + (settings.max_epochs or 1) * _an_epoch(options, size)
        return Cost(_an_epoch(options, few), whole, _A_MULTIPLY_ADD * options.members * an_image)

    def sized(
        self, settings: FitSettings, size: Size, work: float, times: Mapping[str, float]
    ) -> dict[str, Any]:
        epochs = int((work - _TO_IMPORT) / _an_epoch(settings.options, size))
        return {"max_epochs": min(max(epochs, 2), 40 if size.rows > 2000 else 60)}

    def cheaper_settings(self, settings: FitSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "members", settings.options.members)
        yield halvings(settings, "channels", settings.options.channels)


def _an_epoch(options: CnnOptions, size: Size) -> float:
    """The work for all members and fits, as if the images were square and grey."""
    side, steps = math.isqrt(size.width) or 1, max(size.rows / 128, 8)
    arithmetic = _A_MULTIPLY_ADD * size.rows * multiply_adds((side, side), options.channels)
    return size.fits * options.members * (_A_STEP * steps + arithmetic)
