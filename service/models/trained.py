"""A model of any family with all that it needs to answer users' rows, and its files."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from riskmin.service import targets
from riskmin.service.data import storage
from riskmin.service.data.cells.levels import Label
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features import preprocessors
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.errors import Conflict
from riskmin.service.models.held_out import HeldOutRows
from riskmin.service.models.profile import Profile
from riskmin.service.models.seen import SeenRows
from riskmin.service.targets.target import Target
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families import stored
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.matrix.arrays import Arrays

MANIFEST, _PROFILE, SEEN = "model.json", "profile.npz", "seen"
_WORTH_A_THREAD = 2**20  # bytes
_FIELDS = (
    "lam",
    "objective",
    "duality_gap",
    "path",
    "count_column",
    "leaderboard",
    "curves",
    "group",
    "time",
    "odds_ratios",
)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    preprocessor: Preprocessor
    model: Model  # of the scaled features
    settings: FitSettings
    proof: Arrays  # the certificate's own arrays; empty without a gap
    target: Target
    lam: float | None
    objective: float
    duality_gap: float | None
    path: list[dict[str, Any]]
    count_column: str | None = None  # says how many cases a row stands for
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, Any] | None = None  # of the held-out rows, as the API shows them
    profile: Profile | None = None
    seen: SeenRows | None = None  # a bundle has none
    held_out: HeldOutRows | None = None  # only until it is saved: `load` leaves them on disk
    group: str | None = None  # the columns by which its rows were held out
    time: str | None = None
    odds_ratios: dict[str, Any] | str | None = None  # as the API shows them, or "cut_short"

    @property
    def classes(self) -> list[Label]:
        return self.target.classes

    def as_like(self) -> Dataset | None:
        """What a file takes as `like`, to be read as the training data was."""
        return self.preprocessor.source.as_like(self.target.column)

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take only microseconds, and no kernel that might have to be compiled."""
        own = self.preprocessor
        return self.model.is_quick and not (own.reads_text or own.deskew or own.encoders)

    @cached_property
    def has_plain_rows(self) -> bool:
        """Whether they are a table's, without text."""
        return bool(self.preprocessor.inputs) and not self.preprocessor.reads_text

    def save(self, folder: Path) -> None:
        own = {name: getattr(self, name) for name in _FIELDS} | self.target.stored()
        storage.write(folder / MANIFEST, {"recipe": stored.as_values(self.settings), **own})
        with ThreadPoolExecutor(1) as beside:  # with millions of features, these two are nearly all there is
            profiled = None
            if self.profile and self.profile.memory > _WORTH_A_THREAD:
                profiled = beside.submit(self.profile.save, folder / _PROFILE)
            elif self.profile:
                self.profile.save(folder / _PROFILE)
            storage.write_arrays(folder / "scorer", stored.as_arrays(self.model), read="in parts")
            if profiled:
                profiled.result()
        storage.write_arrays(folder / "proof", self.proof, read="seldom")
        self.preprocessor.save(folder / "encoder")
        if self.seen:
            self.seen.save(folder / SEEN)
        if self.held_out:
            self.held_out.save(folder)

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        manifest = storage.read_manifest(folder / MANIFEST)
        # An upgrade moves no file, and a forest's importances once lay beside the manifest.
        beside = {path.stem: storage.map_array(path) for path in folder.glob("*.npy")}
        arrays = storage.map_arrays(folder / "scorer") | beside
        try:
            settings = stored.settings_of(manifest["recipe"], MODEL_TYPES)
            model = stored.model_of(arrays, settings, len(manifest["classes"]), MODEL_TYPES)
        except Unsupported as error:
            raise Conflict("newer_format", f"{error} Upgrade riskmin.") from None
        # A bucket keeps no empty folder.
        proof = {} if manifest["duality_gap"] is None else storage.map_arrays(folder / "proof")
        target = targets.load(manifest, settings.positive_code)
        if proof and not target.shares:  # which format 1 did not keep
            target = replace(target, shares=target.shares_in(proof["labels"], proof["row_weights"] > 0))
        return cls(
            preprocessor=preprocessors.load(folder / "encoder"),
            model=model,
            settings=settings,
            proof=proof,
            target=target,
            profile=Profile.load(folder / _PROFILE) if (folder / _PROFILE).exists() else None,
            seen=SeenRows.load(folder / SEEN),
            **{name: manifest[name] for name in _FIELDS if name in manifest},
        )
