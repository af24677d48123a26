"""What a model keeps of its training rows, so that it can explain a row and notice drift without them."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from riskmin.service.data.features.source import Series
from riskmin.service.models.histograms import Histograms
from riskmin.solvers.matrix.arrays import Arrays, under

MOST_SCORES = 100
_HISTOGRAMS = ("inputs", "scores", "held_scores")


class Sampling(NamedTuple):
    """What the rows behind the inputs' histograms are worth."""

    size: float  # as many independent cases would say as much
    group_size: float  # the cases in a training case's group, on average; 1 without groups
    has_groups: bool
    are_distinct: bool  # whether independent rows hardly ever have the same values


class Profile(NamedTuple):
    inputs: Histograms
    scores: Histograms
    held_scores: Histograms  # the same as `scores`, if no rows were held out
    average: Arrays  # see `Attributes`
    sampling: Sampling | None = None  # format 2 lacks it

    @property
    def memory(self) -> int:
        """In bytes."""
        return sum(np.asarray(each).nbytes for each in self._arrays().values())

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self._arrays())

    def _arrays(self) -> Arrays:
        groups = {name: getattr(self, name)._asdict() for name in _HISTOGRAMS} | {"average": self.average}
        groups["sampling"] = self.sampling._asdict() if self.sampling else {}
        return {f"{group}_{name}": each for group, own in groups.items() for name, each in own.items()}

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            arrays = dict(file)
        inputs, scores, held_scores = (Histograms(**under(f"{name}_", arrays)) for name in _HISTOGRAMS)
        own = {name: each.item() for name, each in under("sampling_", arrays).items()}
        return cls(inputs, scores, held_scores, under("average_", arrays), Sampling(**own) if own else None)


def score_series(scores: np.ndarray) -> Series:
    values = np.ascontiguousarray(scores[:, :MOST_SCORES].T)
    return Series(values, np.zeros(len(values), np.intp), np.zeros(len(values), bool))
