"""Columns that were read without doubt, but are unlikely to be what the user wants to learn from."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.levels import alike
from riskmin.service.data.datasets import identifiers
from riskmin.service.data.messages import show, show_all
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.arrays import is_constant

_LEFT_OUT = "Training leaves it out, unless you ask to keep it (`use`)."


def of_constants(name: str, values: np.ndarray) -> Iterator[Notice]:
    if len(values) > 2 and _is_constant(values[:1000]) and _is_constant(values):
        yield _constant(name)


def of_numbers(name: str, values: np.ndarray) -> Iterator[Notice]:
    yield from of_constants(name, values)
    if identifiers.of_numbers(name, values):
        yield Notice("id_column", f"Column {show(name)} looks like an identifier. {_LEFT_OUT}")


def of_levels(name: str, levels: pa.Array, rows: int, explained: bool) -> Iterator[Notice]:
    """`explained` says that another warning tells why the column is a category."""
    if len(levels) == 1 and rows > 2:
        yield _constant(name)
    elif len(levels) > max(20, rows // 2):
        if not explained:
            message = f"Column {show(name)} is a category with {len(levels)} values in {rows} rows."
            if 2 * matches(levels[:1000], r"\pL\s+\pL").sum() > len(levels[:1000]):
                message += " To learn from its words, set `types` to make it text."
            elif identifiers.of_levels(name, len(levels), rows, rows):
                message += f" {_LEFT_OUT}"
            yield Notice("many_levels", message)
    elif 2 * (quoted := matches(levels[:1000], "^'.*'$")).sum() > len(quoted):
        example = show(levels[int(quoted.argmax())].as_py())
        message = f"Column {show(name)} has values in single quotes, such as {example}, and these were kept."
        yield Notice("stray_quotes", f"{message} If they are no part of the values, remove them.")
    elif similar := alike(levels.drop_null()[:10_000].to_pylist()):
        message = (
            f"Column {show(name)} has values that differ only in letter case, width, spacing or a full stop, "
            "yet count apart"
        )
        yield Notice("similar_levels", f"{message}: {show_all(similar)}.")


def _is_constant(values: np.ndarray) -> bool:
    return bool(is_constant(values.min(), values.max()) or np.isnan(values).all())


def _constant(name: str) -> Notice:
    return Notice(
        "constant_column", f"Column {show(name)} is the same in every row, so it tells no class apart."
    )
