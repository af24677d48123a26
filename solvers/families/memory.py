"""Refusing a non-linear model that cannot fit in memory, and saying what would."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from solvers.convex import formulation
from solvers.core.settings import Recipe, Unsupported
from solvers.families.kernel.cache import LEAST_LINES


class Size(NamedTuple):
    rows: int
    width: int
    entries: int
    classes: int
    fits: int  # that are held at once: the final one, and one for each fold


def cache_limit(memory: float) -> float:
    """For a kernel's values."""
    return min(memory / 4, 3 * 2**30)


def check(recipe: Recipe, size: Size, memory: float) -> None:
    if (needed := estimate(recipe, size)) <= memory:
        return
    remedies = [name for name, other in _remedies(recipe, size, memory) if estimate(other, size) <= memory]
    raise Unsupported(
        f"This job needs about {needed / 1e9:.3g} GB, and a job may use {memory / 1e9:.3g} GB. "
        f"These would fit: {'; '.join(remedies or ['fewer rows'])}."
    )


def estimate(recipe: Recipe, size: Size) -> float:
    """Bytes, roughly, beyond the stored dataset. For a plain linear model, nothing is estimated."""
    rows, width, entries, classes, fits = size
    scores = formulation.score_count(recipe, classes)
    if recipe.forest:
        leaves = 0.3 * rows / (recipe.forest.min_leaf or 1)
        leaves = min(leaves, 2.0 ** min(recipe.forest.max_depth or 60, 60))
        return (
            rows * (2.0 * min(width, entries) + 100.0 * classes)
            + 12.0 * entries
            + 150.0 * leaves * recipe.forest.trees
        )
    if recipe.mlp:
        weights = sum(one * other for one, other in pairwise([width, *recipe.mlp.hidden, scores]))
        batch = min(recipe.solver_options.get("batch_size", 256), rows)
        return 40.0 * weights + 16.0 * batch * sum(recipe.mlp.hidden) + 4.0 * min(rows * width, 10 * entries)
    if recipe.is_svm:
        in_problems = rows * (classes - 1 if recipe.multiclass == "ovo" else scores)
        per_row = 4.0 * min(LEAST_LINES, rows) + 12.0 * min(width, 10 * entries / rows) + 4.0 * scores
        return rows * per_row + fits * (150.0 * in_problems + 5000.0 * scores)
    landmarks = min(recipe.landmarks or 0, rows)
    of_pairs = 80.0 * rows * scores if recipe.multiclass == "ovo" or landmarks else 0.0
    return fits * (8.0 * rows * landmarks + of_pairs) + 40.0 * landmarks**2


def _remedies(recipe: Recipe, size: Size, memory: float) -> list[tuple[str, Recipe]]:
    remedies = []

    def shrink(name: str, start: int, make: Callable[[int], Recipe]) -> None:
        while start > 1 and estimate(make(start), size) > memory:
            start //= 2
        remedies.append((name.format(start), make(start)))

    if recipe.multiclass == "ovo":
        remedies.append(("multiclass ovr", replace(recipe, multiclass="ovr")))
    if kernel := recipe.kernel:
        shrink(
            "kernel.landmarks {}",
            kernel.landmarks or 2048,
            lambda count: replace(recipe, kernel=replace(kernel, landmarks=count)),
        )
    if mlp := recipe.mlp:
        shrink(
            "mlp.hidden [{}]",
            max(mlp.hidden),
            lambda count: replace(recipe, mlp=replace(mlp, hidden=(count,))),
        )
    if forest := recipe.forest:
        shrink(
            "forest.trees {}",
            forest.trees,
            lambda count: replace(recipe, forest=replace(forest, trees=count)),
        )
    return [*remedies, ("model linear", Recipe())]
