"""A model of any family with all that it needs to answer users' rows, and its files."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from service.data import storage
from service.data.examples import Examples, Roles
from service.data.features.encoder import Encoder
from service.data.levels import Label
from service.errors import Conflict
from solvers.core.model import HasImportances, Model
from solvers.core.results import Fit
from solvers.core.settings import FitSettings, ImageOptions
from solvers.families.registry import FAMILIES
from solvers.matrix.arrays import Arrays

_MANIFEST = "model.json"
_FIELDS = ("target", "classes", "lam", "objective", "duality_gap", "path", "count_column")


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

    @classmethod
    def from_fit(cls, fit: Fit, encoder: Encoder, examples: Examples, roles: Roles) -> "TrainedModel":
        weights = np.ones(len(examples.labels)) if examples.weights is None else examples.weights
        return cls(
            encoder=encoder,
            model=fit.model,
            settings=fit.settings,
            proof=fit.proof and fit.proof | {"labels": examples.labels, "row_weights": weights},
            target=roles.target,
            count_column=roles.weight if roles.weight_counts else None,
            classes=examples.classes,
            lam=fit.lam,
            objective=fit.metrics.objective,
            duality_gap=fit.metrics.duality_gap,
            path=[point._asdict() for point in fit.path],
        )

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take only microseconds, and no kernel that might have to be compiled."""
        return self.model.is_quick and not (self.encoder.reads_text or self.encoder.deskew)

    def save(self, folder: Path) -> None:
        own = {name: getattr(self, name) for name in _FIELDS}
        storage.write_manifest(folder / _MANIFEST, {"recipe": _as_stored(self.settings), **own})
        storage.write_arrays(folder / "scorer", self.model.to_arrays())
        storage.write_arrays(folder / "proof", self.proof)
        if isinstance(self.model, HasImportances):
            storage.write_arrays(folder, {"importances": self.model.importances()})
        self.encoder.save(folder / "encoder")

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        manifest = storage.read_manifest(folder / _MANIFEST)
        settings = _from_stored(manifest["recipe"])
        arrays = storage.map_arrays(folder / "scorer") | storage.map_arrays(folder)
        return cls(
            encoder=Encoder.load(folder / "encoder"),
            model=FAMILIES[settings.family]
            .model_class()
            .from_arrays(arrays, settings, len(manifest["classes"])),
            settings=settings,
            proof=storage.map_arrays(folder / "proof"),
            **{name: manifest[name] for name in _FIELDS if name in manifest},
        )


def _as_stored(settings: FitSettings) -> dict[str, Any]:
    """As in a spec, the family is `model`, and its options are under its name."""
    stored = asdict(settings)
    stored["model"], stored[settings.family] = stored.pop("family"), stored.pop("options")
    return stored


def _from_stored(stored: dict[str, Any]) -> FitSettings:
    if (family := FAMILIES.get(stored["model"])) is None:
        raise Conflict(
            "newer_format", f"This release has no model family {stored['model']}. Upgrade riskmin."
        )
    same = {each.name: stored[each.name] for each in fields(FitSettings) if each.name in stored}
    translated: dict[str, Any] = {
        "family": family.name,
        "options": family.Options and family.Options(**stored[family.name]),
        "image": stored["image"] and ImageOptions(**stored["image"]),
    }
    return FitSettings(**same | translated)
