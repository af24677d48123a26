"""A model of any family with all that it needs to answer users' rows, and its files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.cells.levels import Label
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.examples import Examples, Roles
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.features import encoders
from riskmin.service.data.features.encoder import Encoder
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.errors import Conflict
from riskmin.service.models.profile import Profile
from riskmin.service.models.seen import SeenRows
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families import stored
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.matrix.arrays import Arrays

MANIFEST, _PROFILE, SEEN = "model.json", "profile.npz", "seen"
_FIELDS = (
    "target",
    "classes",
    "lam",
    "objective",
    "duality_gap",
    "path",
    "count_column",
    "shares",
    "leaderboard",
    "threshold",
    "costs",
    "curves",
    "group",
    "time",
    "positive_by_rarity",
)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    encoder: Encoder
    model: Model  # of the scaled features
    settings: FitSettings
    proof: Arrays  # the certificate's own arrays; empty without a gap
    target: str | None
    classes: list[Label]
    lam: float | None
    objective: float
    duality_gap: float | None
    path: list[dict[str, Any]]
    count_column: str | None = None  # says how many cases a row stands for
    shares: list[float] | None = None  # of the training rows, by class. Format 1 did not keep them
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    threshold: float | None = None
    costs: list[tuple[int, int, float]] | None = None  # those that the spec gave: true class, answer, cost
    curves: dict[str, Any] | None = None  # of the held-out rows, as the API shows them
    profile: Profile | None = None  # format 1 had none
    seen: SeenRows | None = None  # a bundle has none, nor have formats 1 and 2
    group: str | None = None  # the columns by which its rows were held out
    time: str | None = None
    positive_by_rarity: bool = False  # nobody named `positive`, and it is not the last class

    @classmethod
    def from_fit(cls, fit: Fit, encoder: Encoder, examples: Examples, roles: Roles) -> "TrainedModel":
        return cls(
            encoder=encoder,
            model=fit.model,
            settings=fit.settings,
            proof=fit.proof and fit.proof | {"labels": examples.labels, "row_weights": examples.row_weights},
            target=roles.target,
            count_column=roles.weight if roles.weight_counts else None,
            classes=examples.classes,
            lam=fit.lam,
            objective=fit.metrics.objective,
            duality_gap=fit.metrics.duality_gap,
            path=[point._asdict() for point in fit.path],
            shares=examples.shares,
        )

    @cached_property
    def class_shares(self) -> list[float] | None:
        """`shares`, or else those that a certificate shows."""
        if self.shares or not self.proof:
            return self.shares
        counts = np.bincount(self.proof["labels"], self.proof["row_weights"] > 0, len(self.classes))
        return (counts / counts.sum()).tolist()

    @cached_property
    def rule(self) -> Rule:
        if self.costs is None:
            return Rule(self.settings.positive_code, self.threshold)
        costs = 1.0 - np.eye(len(self.classes))
        for true, answer, cost in self.costs:
            costs[true, answer] = cost
        return Rule(self.settings.positive_code, costs=costs)

    @property
    def positive(self) -> Label | None:
        """The label that a threshold is about. Only a model of two classes has one."""
        return self.classes[self.rule.positive] if len(self.classes) == 2 else None

    def as_like(self) -> Dataset | None:
        """What a file takes as `like`, to be read as the training data was."""
        source = self.encoder.source
        if shape := self.encoder.image_shape:
            return MatrixDataset(np.zeros((0, np.prod(shape))), None, False, [], image_shape=shape)
        return source.as_like(self.target) if isinstance(source, TableFeatures) else None

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take only microseconds, and no kernel that might have to be compiled."""
        return self.model.is_quick and not (self.encoder.reads_text or self.encoder.deskew)

    @cached_property
    def has_plain_rows(self) -> bool:
        """Whether they are a table's, without text."""
        return bool(self.encoder.inputs) and not self.encoder.reads_text

    def save(self, folder: Path) -> None:
        own = {name: getattr(self, name) for name in _FIELDS}
        storage.write(folder / MANIFEST, {"recipe": stored.as_values(self.settings), **own})
        storage.write_arrays(folder / "scorer", stored.as_arrays(self.model))
        storage.write_arrays(folder / "proof", self.proof)
        self.encoder.save(folder / "encoder")
        if self.profile:
            self.profile.save(folder / _PROFILE)
        if self.seen:
            self.seen.save(folder / SEEN)

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        manifest = storage.read_manifest(folder / MANIFEST)
        arrays = storage.map_arrays(folder / "scorer") | storage.map_arrays(folder)  # format 1's importances
        try:
            settings = stored.settings_of(manifest["recipe"], MODEL_TYPES)
            model = stored.model_of(arrays, settings, len(manifest["classes"]), MODEL_TYPES)
        except Unsupported as error:
            raise Conflict("newer_format", f"{error} Upgrade riskmin.") from None
        return cls(
            encoder=encoders.load(folder / "encoder"),
            model=model,
            settings=settings,
            # A bucket keeps no empty folder.
            proof={} if manifest["duality_gap"] is None else storage.map_arrays(folder / "proof"),
            profile=Profile.load(folder / _PROFILE) if (folder / _PROFILE).exists() else None,
            seen=SeenRows.load(folder / SEEN),
            **{name: manifest[name] for name in _FIELDS if name in manifest},
        )
