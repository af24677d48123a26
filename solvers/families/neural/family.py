"""The mlp family: a fully connected network of rectified linear units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import TYPE_CHECKING, Annotated

from annotated_types import Len

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Candidate, CheaperSettings, Family, Offer, Shape, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet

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
    fields = (*_CHOICES, "lambda", "C", "solver_options", "max_epochs")
    offers = tuple(
        Offer(*each) for each in product(_CHOICES["loss"], _CHOICES["penalty"], _CHOICES["solver"])
    )
    progress_note = "The curves end on the epoch that was kept: the best on rows set aside."
    worth_helping = 0

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.neural.network import Network

        return Network

    def fit(self, data: "TrainingSet", settings: PenalisedSettings, run: Run) -> Fit:
        from riskmin.solvers.families.neural.training import train_network

        return train_network(data, settings, run)

    def resolve(self, settings: PenalisedSettings, classes: int) -> PenalisedSettings:
        for name, values in _CHOICES.items():
            if (value := getattr(settings, name)) not in (None, "auto", *values):
                raise Unsupported(f"model mlp cannot take {name} {value}. It takes: {', '.join(values)}.")
        penalty = settings.penalty or ("l2" if settings.strengths else "none")
        settings = replace(settings, loss="logistic", penalty=penalty, multiclass="softmax")
        settings.check_strength()
        return settings

    def candidates(self, shape: Shape, seconds: float) -> Iterator[Candidate]:
        rows, width, _, classes, fits, *_ = shape.size
        if shape.is_sparse and width > 1000:
            return
        hidden = MlpOptions().hidden if shape.is_image else [128, 128]
        weights = _weight_count(
            PenalisedSettings(family=self.name, options=MlpOptions(hidden)), width, classes
        )
        an_epoch = fits * (max(rows / 256, 8) * (1e-3 + 4e-9 * weights) + 1e-10 * rows * weights)
        worth, penalty = (0.5, {}) if shape.is_image else (0.18, {"C": 0.3})
        epochs = min(max(int(worth * seconds / an_epoch), 10), 30)
        fields = {self.name: {"hidden": hidden}, "max_epochs": epochs}
        yield Candidate("network", shape.tamed | fields | penalty, epochs * an_epoch, worth)

    def memory(self, settings: PenalisedSettings, size: Size) -> float:
        hidden, weights = settings.options.hidden, _weight_count(settings, size.width, size.classes)
        batch = min(settings.solver_options.get("batch_size", 256), size.rows)
        return (
            40.0 * weights + 16.0 * batch * sum(hidden) + 4.0 * min(size.rows * size.width, 10 * size.entries)
        )

    def least_seconds(self, settings: PenalisedSettings, size: Size) -> float:
        """To make, update and store the weights, and to score every row at the end."""
        per_row = _weight_count(settings, size.entries // size.rows + 20, size.classes)
        return 1e-7 * _weight_count(settings, size.width, size.classes) + 1e-10 * size.rows * per_row

    def cheaper_settings(self, settings: PenalisedSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "hidden", max(settings.options.hidden), lambda units: [units])


def _weight_count(settings: PenalisedSettings, width: int, classes: int) -> int:
    sizes = [width, *settings.options.hidden, score_count(classes, in_pairs=False)]
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))
