"""The mlp family: a fully connected network of rectified linear units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Len

from riskmin.solvers.core.family import CheaperSettings, Cost, Family, Offer, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet

_LEAST_EPOCHS, _MOST_EPOCHS = 10, 30  # of a candidate
_CHOICES = {
    "loss": ("logistic",),
    "penalty": ("l2", "none"),
    "solver": ("adam", "sgd"),
    "multiclass": ("softmax",),
}


@dataclass(frozen=True)
class MlpOptions:
    """For `model: "mlp"`."""

    hidden: Annotated[list[Count], Len(1, 20)] = option("The number of units in each hidden layer.", [800])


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
    worth_helping = 0

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.neural.network import Mlp

        return Mlp

    def fit(self, data: "TrainingSet", settings: PenalisedSettings, run: Run) -> Fit:
        from riskmin.solvers.families.neural.training import train_network

        return train_network(data, settings, run)

    def resolve(self, settings: PenalisedSettings, classes: int) -> PenalisedSettings:
        penalty = settings.penalty or ("l2" if settings.strengths else "none")
        settings = replace(settings, penalty=penalty)
        settings.check_strength()
        return settings

    def memory(self, settings: PenalisedSettings, size: Size) -> float:
        hidden, weights = settings.options.hidden, _weight_count(settings, size.width, size.classes)
        batch = min(settings.solver_options.get("batch_size", 256), size.rows)
        return (
            40.0 * weights + 16.0 * batch * sum(hidden) + 4.0 * min(size.rows * size.width, 10 * size.entries)
        )

    def cost(self, settings: PenalisedSettings, size: Size) -> Cost:
        """For a first model the weights are made, updated and stored, and every row is scored at the end."""
        weights = _weight_count(settings, size.width, size.classes)
        per_row = _weight_count(settings, size.entries // size.rows + 20, size.classes)
        an_epoch = size.fits * (max(size.rows / 256, 8) * (1e6 + 4 * weights) + 0.1 * size.rows * weights)
        return Cost(
            100 * weights + 0.1 * size.rows * per_row, (settings.max_epochs or _MOST_EPOCHS) * an_epoch
        )

    def sized(
        self, settings: PenalisedSettings, size: Size, work: float, times: Mapping[str, float]
    ) -> dict[str, Any]:
        epochs = int(work / self.cost(replace(settings, max_epochs=1), size).whole)
        return {"max_epochs": min(max(epochs, _LEAST_EPOCHS), _MOST_EPOCHS)}

    def cheaper_settings(self, settings: PenalisedSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "hidden", max(settings.options.hidden), lambda units: [units])


def _weight_count(settings: PenalisedSettings, width: int, classes: int) -> int:
    sizes = [width, *settings.options.hidden, score_count(classes, in_pairs=False)]
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))
