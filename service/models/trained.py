"""A trained model of any kind, and its files."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from service.data import storage
from service.data.examples import Examples
from service.data.features.encoder import Encoder
from service.data.levels import Label
from service.schemas.spec import RECIPES
from solvers.core.model import Linear, Scorer
from solvers.core.results import Fit
from solvers.core.settings import Recipe
from solvers.families.kernel.expansion import Expansion
from solvers.families.neural.network import Network
from solvers.families.trees.forest import Forest
from solvers.matrix.arrays import Arrays

_MANIFEST = "model.json"
_SCORERS: dict[str, type[Scorer]] = {"linear": Linear, "kernel": Expansion, "mlp": Network, "forest": Forest}
_FIELDS = ("target", "classes", "lam", "objective", "duality_gap", "path")


@dataclass(frozen=True, eq=False)
class TrainedModel:
    encoder: Encoder
    scorer: Scorer  # of the scaled features
    recipe: Recipe
    proof: Arrays  # the certificate's own arrays; empty without a gap
    importances: np.ndarray | None
    target: str | None
    classes: list[Label]
    lam: float | None
    objective: float
    duality_gap: float | None
    path: list[dict[str, Any]]

    @classmethod
    def from_fit(cls, fit: Fit, encoder: Encoder, examples: Examples, target: str | None) -> "TrainedModel":
        weights = np.ones(len(examples.labels)) if examples.weights is None else examples.weights
        return cls(
            encoder=encoder,
            scorer=fit.scorer,
            recipe=fit.recipe,
            proof=fit.proof and fit.proof | {"labels": examples.labels, "row_weights": weights},
            importances=fit.importances,
            target=target,
            classes=examples.classes,
            lam=fit.lam,
            objective=fit.metrics.objective,
            duality_gap=fit.metrics.duality_gap,
            path=[point._asdict() for point in fit.path],
        )

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take only microseconds, and no kernel that might have to be compiled."""
        return self.recipe.model == "linear" and not (self.encoder.reads_text or self.encoder.deskew)

    def save(self, folder: Path) -> None:
        fields = {name: getattr(self, name) for name in _FIELDS}
        storage.write_manifest(folder / _MANIFEST, {"recipe": asdict(self.recipe), **fields})
        storage.write_arrays(folder / "scorer", self.scorer.to_arrays())
        storage.write_arrays(folder / "proof", self.proof)
        storage.write_arrays(folder, {} if self.importances is None else {"importances": self.importances})
        self.encoder.save(folder / "encoder")

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        manifest = storage.read_manifest(folder / _MANIFEST)
        recipe = RECIPES.validate_python(manifest["recipe"])
        return cls(
            encoder=Encoder.load(folder / "encoder"),
            scorer=_SCORERS[recipe.model].from_arrays(storage.map_arrays(folder / "scorer")),
            recipe=recipe,
            proof=storage.map_arrays(folder / "proof"),
            importances=storage.map_arrays(folder).get("importances"),
            **{name: manifest[name] for name in _FIELDS},
        )
