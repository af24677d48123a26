"""A blend of models: a weighted sum of the logarithms of their probabilities."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from solvers.core.loss_model import LossModel
from solvers.core.model import Model
from solvers.core.settings import FitSettings
from solvers.families import stored
from solvers.families.ensemble.pooling import as_scores, log_chances
from solvers.matrix.arrays import Arrays, Features
from solvers.objective.scoring import Scoring


class Member(NamedTuple):
    model: Model
    settings: FitSettings
    features: slice  # its own, among the blend's: members may have columns encoded in different ways


@dataclass(frozen=True, eq=False)
class Blend(LossModel):
    members: list[Member]
    powers: np.ndarray  # by member. Their sum is above 1 if the members together are surer than each
    offsets: np.ndarray  # by class

    @classmethod
    def of(cls, members: list[Member], powers: np.ndarray, offsets: np.ndarray) -> Self:
        return cls(Scoring("logistic", "softmax", len(offsets)), members, powers, offsets)

    @property
    def nonzeros(self) -> int:
        return sum(member.model.nonzeros for member in self.members)

    def scores(self, features: Features) -> np.ndarray:
        total, whole = np.tile(self.offsets, (features.shape[0], 1)), slice(0, features.shape[1])
        for (model, _, own), power in zip(self.members, self.powers, strict=True):
            scores = model.scores(features if own == whole else features[:, own])
            total += power * log_chances(np.asarray(model.probabilities(scores)))
        return as_scores(total)

    def to_arrays(self) -> Arrays:
        listed = [
            {"settings": stored.as_values(settings), "features": [own.start, own.stop]}
            for _, settings, own in self.members
        ]
        arrays = {"members": np.frombuffer(json.dumps(listed).encode(), np.uint8)}
        for number, member in enumerate(self.members):
            arrays |= {
                f"member_{number}_{name}": each for name, each in stored.as_arrays(member.model).items()
            }
        return arrays | {"powers": self.powers, "offsets": self.offsets}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        members = []
        for number, listed in enumerate(json.loads(arrays["members"].tobytes())):
            prefix, own_settings = f"member_{number}_", stored.settings_of(listed["settings"])
            own = {
                name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)
            }
            model = stored.model_of(own, own_settings, classes)
            members.append(Member(model, own_settings, slice(*listed["features"])))
        return cls.of(members, arrays["powers"], arrays["offsets"])
