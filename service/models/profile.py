"""What a model keeps of its training rows, so that it can explain a row and notice drift without them."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.features.source import Series
from riskmin.service.models.histograms import Histograms
from riskmin.solvers.matrix.arrays import Arrays, under

MOST_SCORES = 100
_MOST_MEANS = 2**19  # more have a file of their own, which is mapped, and read only to explain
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
        arrays = self._arrays()
        if np.size(arrays.get("average_means", ())) > _MOST_MEANS:
            storage.write_arrays(path.parent / "average", {"means": arrays.pop("average_means")}, "seldom")
        np.savez(path, allow_pickle=False, **arrays)

    def _arrays(self) -> Arrays:
        groups = {name: getattr(self, name)._asdict() for name in _HISTOGRAMS} | {"average": self.average}
        groups["sampling"] = self.sampling._asdict() if self.sampling else {}
        return {f"{group}_{name}": each for group, own in groups.items() for name, each in own.items()}

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            arrays = dict(file)
        if (means := path.parent / "average" / "means.npy").exists():
            arrays["average_means"] = storage.map_array(means)
        inputs, scores, held_scores = (Histograms(**under(f"{name}_", arrays)) for name in _HISTOGRAMS)
        own = {name: each.item() for name, each in under("sampling_", arrays).items()}
        return cls(inputs, scores, held_scores, under("average_", arrays), Sampling(**own) if own else None)


def score_series(scores: np.ndarray) -> Series:
    values = np.ascontiguousarray(scores[:, :MOST_SCORES].T)
    return Series(values, np.zeros(len(values), np.intp), np.zeros(len(values), bool))
