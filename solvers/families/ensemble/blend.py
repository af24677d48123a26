"""A blend of models: a weighted sum of the logarithms of their probabilities, or of tags' odds."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.attribution import attributor
from riskmin.solvers.core.loss_model import LossModel
from riskmin.solvers.core.model import Columns, Explainer, Model, Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families import stored
from riskmin.solvers.families.ensemble.pooling import (
    LEAST_PROBABILITY,
    as_scores,
    log_odds,
    log_probabilities,
)
from riskmin.solvers.graph import multiclass
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import Arrays, Features, under
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.packed import matrix_of
from riskmin.solvers.objective.scoring import Scoring

_MOST_TURNS = 128  # with more scores, several move at once
_LEAST_MOVE = 1e-8
_MOST_MEMBERS = 100  # that are read. Training keeps far fewer


class BlendMember(NamedTuple):
    model: Model
    settings: FitSettings
    features: slice  # its own, among the blend's: members may have columns encoded in different ways

    def own(self, features: Features) -> Features:
        return features if self.features == slice(0, features.shape[1]) else features[:, self.features]

    def logs_graph(self, features: GraphFeatures) -> Value:
        probabilities = self.model.to_onnx(features.within(self.features)).probabilities
        assert probabilities is not None
        logs = multiclass.log_at_least(probabilities, LEAST_PROBABILITY)
        return (
            logs - multiclass.log_at_least(1.0 - probabilities, LEAST_PROBABILITY)
            if self.model.tags
            else logs
        )

    def logs(self, scores: np.ndarray) -> np.ndarray:
        return (log_odds if self.model.tags else log_probabilities)(
            np.asarray(self.model.probabilities(scores))
        )

    def slopes(self, start: np.ndarray, end: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Of `logs` times `direction`, by score, on the way between two rows of scores.

        The scores move in turn, forwards and then backwards. So slopes @ (end - start) is the whole change.
        """
        count = min(len(start), _MOST_TURNS)
        turns, steps = np.arange(len(start)) % count, np.arange(count + 1)[:, None]
        moves = np.where(np.abs(end - start) < _LEAST_MOVE, _LEAST_MOVE, end - start)
        forwards, backwards = (
            np.diff(self.logs(start + moves * has_moved) @ direction)
            for has_moved in (turns < steps, turns >= steps)
        )
        return moves * ((forwards - backwards) / 2 / np.bincount(turns, moves**2))[turns]


@dataclass(frozen=True, eq=False)
class Blend(LossModel):
    members: list[BlendMember]
    powers: np.ndarray  # by member. Their sum is above 1 if the members together are surer than each
    offsets: np.ndarray  # by class

    @classmethod
    def of(
        cls, members: list[BlendMember], powers: np.ndarray, offsets: np.ndarray, tags: bool = False
    ) -> Self:
        return cls(
            Scoring("logistic", "ovr" if tags else "softmax", len(offsets), tags), members, powers, offsets
        )

    @property
    def nonzeros(self) -> int:
        return sum(member.model.nonzeros for member in self.members)

    def scores(self, features: Features) -> np.ndarray:
        return self._pooled(member.model.scores(member.own(features)) for member in self.members)

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        terms = zip(self.members, self.powers.tolist(), strict=True)
        logs = reduce(Value.__add__, (power * member.logs_graph(features) for member, power in terms))
        logs, classes = logs + self.offsets, self.classes
        scores = multiclass.difference(logs) if classes == 2 else logs - logs.sum() / float(classes)
        return self.outputs(logs if self.tags else scores)

    def _pooled(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """From each member's."""
        terms = zip(self.members, self.powers, scores, strict=True)
        return self._as_scores(sum((power * member.logs(own) for member, power, own in terms), self.offsets))

    def _as_scores(self, logs: np.ndarray) -> np.ndarray:
        return logs if self.tags else as_scores(logs)

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        return {
            f"member_{number}_{name}": array
            for number, member in enumerate(self.members)
            for name, array in attributor(member.model)
            .average(matrix_of(member.own(rows.values)), weights)
            .items()
        }

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        """Each member explains its own scores, weighted by how far they moved the blend's for this row."""
        explainers = [
            attributor(member.model).explainer(
                under(f"member_{number}_", average),
                Columns(columns.of_features[member.features], columns.size),
            )
            for number, member in enumerate(self.members)
        ]

        def contributions(features: Features, directions: np.ndarray) -> np.ndarray:
            total, of_logs = (
                np.zeros((len(directions), columns.size)),
                directions @ self._as_scores(np.eye(self.classes)).T,
            )
            for member, power, explainer in zip(self.members, self.powers, explainers, strict=True):
                own = member.own(features)
                rows = zip(member.model.scores(own), power * of_logs, strict=True)
                total += explainer.contributions(
                    own, np.array([member.slopes(explainer.baseline, *row) for row in rows])
                )
            return total

        return Explainer(self._pooled(each.baseline[None] for each in explainers)[0], contributions)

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
            checks.require(number < _MOST_MEMBERS, "the blend has too many members")
            own_settings = stored.settings_of(listed["settings"])
            model = stored.model_of(under(f"member_{number}_", arrays), own_settings, classes)
            members.append(BlendMember(model, own_settings, slice(*listed["features"])))
        return cls.of(members, arrays["powers"], arrays["offsets"], settings.tags)

    def check(self, width: int, average: Arrays | None) -> None:
        checks.numbers("powers", self.powers, (len(self.members),))
        checks.numbers("offsets", self.offsets, (None,))
        checks.require(self.members, "the blend has no members")
        for number, (model, _, own) in enumerate(self.members):
            checks.require(type(own.start) is type(own.stop) is int, "a member's features are no range")
            checks.require(
                0 <= own.start < own.stop <= width and own.step is None,
                "a member's features are out of range",
            )
            model.check(
                own.stop - own.start, None if average is None else under(f"member_{number}_", average)
            )
            checks.require(
                (model.classes, model.tags) == (self.classes, self.tags) and model.has_probabilities,
                "a member does not suit the blend",
            )
