"""Compiling or loading kernels ahead of the first job, by training on made-up rows."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import sparse

from riskmin.solvers.compute.jit import CACHE_FOLDER
from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.attribution import attributor
from riskmin.solvers.core.family import Family
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.model import Columns
from riskmin.solvers.core.settings import FitSettings, ImageOptions
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.training import train

TABLES_DONE = CACHE_FOLDER / "tables-done"
_FITTING = [family for family in FAMILIES.values() if not family.needs_image]

# Beyond a small table, these shapes lead the solvers that `auto` picks for large data down their other paths.
_LARGE_SHAPES = [(70_000, 150), (600, 5_000)]
_FOR_LARGE = ("newton", "lbfgs", "dual_cd")
_FOR_STORED = [
    (2, "logistic", "l2"),
    (2, "logistic", "l1"),
    (2, "hinge", "l2"),
    (10, "logistic", "l2"),
    (17, "logistic", "l2"),
]


def common() -> None:
    """What a plain table's job needs."""
    _train(np.random.default_rng(0).random((20, 3)), 2, ConvexSettings(lam=0.01))


def tables() -> None:
    """What any family needs for a small table. Its features are float64."""
    plain = [each.settings({"max_seconds": 1.0, **own}) for each in _FITTING for own in ({}, *each.warm_ups)]
    values = 1.0 * (np.random.default_rng(0).random((60, 10)) < 0.2)
    for settings, layout, classes in product(
        [ConvexSettings(solver="lbfgs"), *plain], (np.array, sparse.csr_array), (2, 3)
    ):
        _train(layout(values), classes, settings, explains=True)
    TABLES_DONE.touch()


def everything() -> None:
    tables()
    for family, shape in product(_FITTING, [(40, 4), (2100, 100)]):
        for values in _made_up(shape):
            _train(values, 2, _brief(family, shape[1]))
    for values in _made_up((40, 4)):
        _train(
            values,
            3,
            ConvexSettings("logistic", lam=0.01, solver="dual_cd", multiclass="softmax", max_epochs=12),
        )
    for family in _FITTING:
        brief = family.settings({"max_seconds": 1.0})
        _train(sparse.eye_array(40, 400, format="csr"), 2, brief, explains=True)
    for shape in [(40, 4), *_LARGE_SHAPES]:
        for values, (loss, penalty, solver, _), classes in product(_made_up(shape), offers(SOLVERS), (2, 3)):
            if shape not in _LARGE_SHAPES or (solver in _FOR_LARGE and penalty in ("l1", "l2")):
                lam, limit = (None, 2) if penalty == "l0" else (0.0 if penalty == "none" else 1e-5, None)
                settings = ConvexSettings(
                    loss, penalty, lam=lam, max_complexity=limit, solver=solver, max_epochs=12
                )
                _train(values, classes, settings)
    # Stored counts become bytes, and ten classes are searched in float32.
    for values in _made_up((20_000, 150), density=0.5):
        for classes, loss, penalty in _FOR_STORED:
            _train(values, classes, ConvexSettings(loss, penalty, lam=0.01, max_epochs=12), is_stored=True)


def _made_up(shape: tuple[int, int], density: float = 0.1) -> Iterator[Features]:
    """In each type and layout that a dataset is stored in."""
    values = np.random.default_rng(0).random(shape) < density
    for dtype, layout in product((np.uint8, np.float32, np.float64), (np.array, sparse.csr_array)):
        yield layout(values.astype(dtype))


def _brief(family: Family, width: int) -> FitSettings:
    """A short fit that takes the family's longest way through the kernels."""
    image = ImageOptions([2, width // 2], jitter=int("image.jitter" in family.fields))
    return family.settings({"image": image, "max_epochs": 1 if "max_epochs" in family.fields else None})


def _train(
    values: Features, classes: int, settings: FitSettings, explains: bool = False, is_stored: bool = False
) -> None:
    if FAMILIES[settings.family].missing_library():
        return
    rows = values.shape[0]
    features = Matrix(values, (lambda _, make: make()) if is_stored else None)
    data = TrainingSet(features, np.arange(rows) % classes, np.ones(rows))
    explaining = attributor(train(data, settings).model)
    average = explaining.average(data.features, data.weights)
    if explains:
        explainer = explaining.explainer(average, Columns(np.zeros(values.shape[1], np.intp), 1))
        explainer.contributions(values[:1], explainer.baseline[None])


if __name__ == "__main__":
    tables()
