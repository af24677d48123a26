"""A trained linear model, with everything that its certificate needs."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from service.data.encoder import Encoder
from service.data.examples import Examples
from service.data.levels import Label
from service.data.matrices import Features
from service.errors import Conflict
from solvers.formulation import l1_ratio
from solvers.recipe import Recipe
from solvers.results import Fit

FORMAT = 1
_MANIFEST = "model.json"
_ARRAYS = ("coef", "intercept", "dual", "labels", "row_weights")
_BLOCK_ENTRIES = 2**17  # narrow rows are widened to float64 a cache-sized block at a time


@dataclass(frozen=True, eq=False)
class LinearModel:
    encoder: Encoder
    recipe: Recipe
    target: str | None
    classes: list[Label]
    lam: float | None
    objective: float
    duality_gap: float | None
    coef: np.ndarray  # features x scores, for the scaled features
    intercept: np.ndarray
    path: list[dict[str, Any]]
    labels: np.ndarray  # of the training rows, like the next two
    dual: np.ndarray | None = None
    row_weights: np.ndarray | None = None

    @classmethod
    def from_fit(
        cls, fit: Fit, recipe: Recipe, encoder: Encoder, examples: Examples, target: str | None
    ) -> "LinearModel":
        return cls(
            encoder=encoder,
            recipe=recipe,
            target=target,
            classes=examples.classes,
            lam=fit.lam,
            objective=fit.metrics.objective,
            duality_gap=fit.metrics.duality_gap,
            coef=np.ascontiguousarray(fit.coef),  # else every sparse product would copy it
            intercept=fit.intercept,
            path=[point._asdict() for point in fit.path],
            labels=examples.labels,
            dual=fit.dual,
            row_weights=examples.weights,
        )

    def save(self, folder: Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}
        manifest = {
            "format": FORMAT,
            "kind": "linear",
            "arrays": list(arrays),
            "recipe": asdict(self.recipe),
            "fields": {
                "target": self.target,
                "classes": self.classes,
                "lam": self.lam,
                "objective": self.objective,
                "duality_gap": self.duality_gap,
                "path": self.path,
            },
        }
        (folder / _MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY))
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        (folder / "encoder").mkdir()
        self.encoder.save(folder / "encoder")

    @classmethod
    def load(cls, folder: Path) -> "LinearModel":
        manifest = orjson.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise Conflict("newer_format", "A later release of riskmin stored this model. Upgrade to use it.")
        arrays = {
            name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in manifest["arrays"]
        }
        encoder = Encoder.load(folder / "encoder")
        return cls(encoder, Recipe(**manifest["recipe"]), **(manifest["fields"] | arrays))

    def scores(self, features: Features) -> np.ndarray:
        """Rows x scores, in float64."""
        if not isinstance(features, np.ndarray) or features.dtype == np.float64:
            return features @ self.coef + self.intercept
        scores = np.empty((len(features), len(self.intercept)))
        step = max(1, _BLOCK_ENTRIES // len(self.coef))
        for start in range(0, len(features), step):
            scores[start : start + step] = features[start : start + step] @ self.coef
        return scores + self.intercept

    def coefficients(self, start: int, stop: int) -> list[dict[str, Any]]:
        """Ranks `start` to `stop` of the non-zero weights, by falling absolute scaled weight."""
        unscaled, _ = self.encoder.unscale(self.coef, self.intercept)
        score_classes = self.classes[-len(self.intercept) :]  # a lone score speaks for the second class
        listed = []
        for position in _largest(np.abs(self.coef).ravel(), stop)[start:].tolist():
            feature, score = divmod(position, len(score_classes))
            column, level = self.encoder.describe(feature)
            listed.append(
                {
                    "column": column,
                    "level": level,
                    "class": score_classes[score],
                    "weight": float(unscaled[feature, score]),
                    "scaled_weight": float(self.coef[feature, score]),
                }
            )
        return listed

    def weights(self) -> dict[str, Any]:
        coef, intercept = self.encoder.unscale(self.coef, self.intercept)
        return {"coef": coef, "intercept": intercept, **self._feature_names()}

    def certificate(self) -> dict[str, Any]:
        if self.dual is None or self.duality_gap is None:
            raise Conflict(
                "no_certificate",
                "This model has no duality gap, which exists only for a convex loss with a convex penalty "
                "and lambda above 0.",
            )
        return {
            "dual": self.dual,
            "coef": self.coef,
            "intercept": self.intercept,
            "labels": self.labels,
            "row_weights": np.ones(len(self.labels)) if self.row_weights is None else self.row_weights,
            "classes": [label if isinstance(label, str) else _json(label) for label in self.classes],
            "loss": self.recipe.loss,
            "penalty": self.recipe.penalty,
            "multiclass": self.recipe.multiclass,
            "lambda": self.lam,
            "l1_ratio": l1_ratio(self.recipe),
            "fit_intercept": self.recipe.intercept,
            "objective": self.objective,
            "duality_gap": self.duality_gap,
            **self._feature_names(),
            **self.encoder.certificate_arrays(),
        }

    def _feature_names(self) -> dict[str, list[str]]:
        names = self.encoder.feature_names
        return {} if names is None else {"feature_names": names}


def _json(label: Label) -> str:
    return orjson.dumps(label).decode()


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest non-zero sizes. Ties keep their order, so that pages agree."""
    positions = np.flatnonzero(sizes)
    if count < len(positions):
        candidates = sizes[positions]
        positions = positions[candidates >= np.partition(candidates, -count)[-count]]
    return positions[np.argsort(-sizes[positions], kind="stable")][:count]
