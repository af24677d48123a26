"""The mlp family: a fully connected network of rectified linear units."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import CheaperSettings, Cost, Family, Offer, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.families.neural.options import (
    SAMPLE_ROWS,
    MlpOptions,
    batch_size,
    input_count,
    most_updates,
)
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages

_LEAST_EPOCHS, _MOST_EPOCHS = 10, 30  # of a candidate
_CHOICES = {
    "loss": ("logistic",),
    "penalty": ("l2", "none"),
    "solver": ("adam", "sgd"),
    "multiclass": ("softmax",),
}


class MlpFamily(Family[PenalisedSettings]):
    name = "mlp"
    Settings = PenalisedSettings
    Options = MlpOptions
    choices = _CHOICES
    fields = (*_CHOICES, "lambda", "C", "solver_options", "max_epochs")
    offers = tuple(
        Offer(*each) for each in product(_CHOICES["loss"], _CHOICES["penalty"], _CHOICES["solver"])
    )
    progress_note = "The curves end on the epoch that was kept: the best on rows set aside."
    warm_ups = ({"max_epochs": 1, "options": MlpOptions([4], members=2)},)
    worth_helping = 0

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.neural.network import Mlp

        return Mlp

    def fit(self, data: "TrainingSet", settings: PenalisedSettings, run: Run) -> Fit:
        from riskmin.solvers.families.neural.committee import train_committee
        from riskmin.solvers.families.neural.training import train_network

        return (train_committee if settings.options.members else train_network)(data, settings, run)

    def tunes(self, settings: PenalisedSettings) -> bool:
        return settings.options.members is not None

    def stages(self, data: "TrainingSet", fits: int, settings: PenalisedSettings, run: Run) -> "Stages":
        from riskmin.solvers.families.neural.committee import Updates

        return Updates(data, settings, run)

    def resolve(self, settings: PenalisedSettings, classes: int) -> PenalisedSettings:
        penalty = settings.penalty or ("l2" if settings.strengths else "none")
        settings = replace(settings, penalty=penalty)
        settings.check_strength()
        if settings.options.members and settings.solver == "sgd":
            raise Unsupported("mlp.members are trained by solver adam. Leave out one or the other.")
        return settings

    def memory(self, settings: PenalisedSettings, size: Size) -> float:
        if members := settings.options.members:
            inputs, hidden = input_count(size.width, size.entries / size.rows), settings.options.hidden
            weights = members * _weight_count(settings, inputs, size.classes)
            units = members * sum(hidden) * max(batch_size(settings, size.rows), 512)
            sample = min(size.rows, SAMPLE_ROWS)
            learning = 30.0 * inputs * (inputs + sample) + 16.0 * sample * size.entries / size.rows
            own = max(learning, 8.0 * size.entries) + 4.0 * size.rows * inputs + 40.0 * weights + 30.0 * units
            return size.fits * own + 16.0 * members * weights
        hidden, weights = settings.options.hidden, _weight_count(settings, size.width, size.classes)
        batch = min(settings.solver_options.get("batch_size", 256), size.rows)
        return (
            40.0 * weights + 16.0 * batch * sum(hidden) + 4.0 * min(size.rows * size.width, 10 * size.entries)
        )

    def cost(self, settings: PenalisedSettings, size: Size) -> Cost:
        """For a first model the weights are made, updated and stored, and every row is scored at the end."""
        if members := settings.options.members:
            inputs, batch = input_count(size.width, size.entries / size.rows), batch_size(settings, size.rows)
            weights = members * _weight_count(settings, inputs, size.classes)
            an_update = 3e5 + weights * (1 + 0.06 * batch)
            start = 1e7 + size.rows * (10 * inputs + 0.02 * weights)
            start += 0.01 * inputs**2 * min(size.rows, SAMPLE_ROWS)
            whole = start + most_updates(settings, size.rows) * an_update
            return Cost(start + 20 * an_update, max(size.fits / 2, 1) * whole)
        weights = _weight_count(settings, size.width, size.classes)
        per_row = _weight_count(settings, size.entries // size.rows + 20, size.classes)
        an_epoch = size.fits * (max(size.rows / 256, 8) * (1e6 + 4 * weights) + 0.1 * size.rows * weights)
        return Cost(
            100 * weights + 0.1 * size.rows * per_row, (settings.max_epochs or _MOST_EPOCHS) * an_epoch
        )

    def sized(
        self, settings: PenalisedSettings, size: Size, work: float, times: Mapping[str, float]
    ) -> dict[str, Any]:
        if settings.options.members:
            one, two = (self.cost(replace(settings, max_epochs=each), size).whole for each in (1, 2))
            usual = self.cost(settings, size).whole
            return (
                {}
                if usual <= work
                else {"max_epochs": max(int((work - one) / (two - one)), _LEAST_EPOCHS // 2)}
            )
        epochs = int(work / self.cost(replace(settings, max_epochs=1), size).whole)
        return {"max_epochs": min(max(epochs, _LEAST_EPOCHS), _MOST_EPOCHS)}

    def cheaper_settings(self, settings: PenalisedSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "hidden", max(settings.options.hidden), lambda units: [units])


def _weight_count(settings: PenalisedSettings, width: int, classes: int) -> int:
    sizes = [width, *settings.options.hidden, score_count(classes, in_pairs=False)]
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))
