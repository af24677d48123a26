"""Compiling or loading kernels ahead of the first job, by training on made-up rows."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse

from solvers.convex.registry import COMBINATIONS
from solvers.core.settings import ImageOptions, MlpOptions, Recipe
from solvers.matrix.matrix import Matrix
from solvers.training import train

# Beyond a small table, these shapes lead the solvers that `auto` picks for large data down their other paths.
_LARGE_SHAPES = [(70_000, 150), (600, 5_000)]
_FOR_LARGE = ("newton", "lbfgs", "dual_cd")
_NON_LINEAR = [
    Recipe(model="kernel", C=1.0, max_epochs=1),
    Recipe(model="mlp", mlp=MlpOptions((8,)), max_epochs=1),
    Recipe(model="forest"),
]


def common() -> None:
    """What a plain table's job needs."""
    train(Matrix(np.random.default_rng(0).random((20, 3))), np.arange(20) % 2, None, Recipe(lam=0.01))


def everything() -> None:
    random = np.random.default_rng(0)
    layouts = product(
        [(40, 4), *_LARGE_SHAPES], (np.uint8, np.float32, np.float64), (np.array, sparse.csr_array)
    )
    for shape, dtype, layout in layouts:
        features = Matrix(layout((random.random(shape) < 0.1).astype(dtype)))
        for recipe in _NON_LINEAR if shape not in _LARGE_SHAPES else []:
            for rows in (features, Matrix(layout((random.random((2100, 100)) < 0.1).astype(dtype)))):
                image = ImageOptions((2, rows.width // 2), jitter=int(recipe.is_svm))
                train(rows, np.arange(rows.height) % 2, None, replace(recipe, image=image))
        for (loss, penalty, solver), classes in product(COMBINATIONS, (2, 3)):
            if shape not in _LARGE_SHAPES or (solver in _FOR_LARGE and penalty in ("l1", "l2")):
                lam, limit = (None, 2) if penalty == "l0" else (0.0 if penalty == "none" else 1e-5, None)
                recipe = Recipe(loss, penalty, lam=lam, max_complexity=limit, solver=solver, max_epochs=12)
                train(features, np.arange(shape[0]) % classes, None, recipe)
