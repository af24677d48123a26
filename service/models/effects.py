"""A linear or additive model as a sum of effects, in the user's own columns, units and levels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.source import UNSEEN
from riskmin.service.errors import Conflict
from riskmin.service.models import abilities
from riskmin.service.models.inspection import sides
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.effects import OTHER_LEVEL
from riskmin.solvers.core.effects import Axis, Effect
from riskmin.solvers.core.model import HasCoefficients, HasEffects


class Grid(NamedTuple):
    """Where an effect is given, along one of its columns."""

    part: ColumnPart
    column: int
    cells: np.ndarray  # as in `Series`

    def values(self) -> list[Any]:
        def value(cell: float) -> Any:
            if self.part.levels is None:
                return cell
            return OTHER_LEVEL if cell == UNSEEN else self.part.levels[int(cell)]

        return [None if cell != cell else value(cell) for cell in self.cells.tolist()]


def shown(trained: TrainedModel, grids: Sequence[Grid], table: np.ndarray) -> dict[str, Any]:
    """As the API's `Effect`. The table has an axis for each grid, and then one for the scores."""
    names, values = [grid.part.name for grid in grids], [grid.values() for grid in grids]
    return {
        "columns": [trained.preprocessor.source.column_name(grid.column) for grid in grids],
        "parts": names if any(names) else None,
        "values": values if len(grids) > 1 else values[0],
        "effect": _for_class(trained, table),
    }


def heading(trained: TrainedModel, intercept: np.ndarray) -> dict[str, Any]:
    """The fields of the API's `Effects` that say what the numbers are."""
    against, classes = map(list, zip(*sides(trained), strict=True))
    if _has_two_classes(trained):
        positive = trained.target.rule.positive
        named: dict[str, Any] = {"class": trained.classes[positive], "against": trained.classes[1 - positive]}
    else:
        named = {"class": classes, "against": against if trained.model.in_pairs else None}
    return named | {"intercept": _for_class(trained, intercept)}


def _has_two_classes(trained: TrainedModel) -> bool:
    return len(trained.classes) == 2 and not trained.model.tags


def _for_class(trained: TrainedModel, by_score: np.ndarray) -> Any:
    if _has_two_classes(trained):
        by_score = by_score[..., 0] if trained.target.rule.positive else 0.0 - by_score[..., 0]  # never -0.0
    return by_score.tolist()


def effects(
    trained: TrainedModel, start: int = 0, limit: int | None = None, of_column: int | None = None
) -> dict[str, Any]:
    """A page of the API's `Effects`, or one column's own. A column that the model does not use has none."""
    model, wanted = (
        abilities.with_effects(trained),
        slice(start, None if limit is None else start + limit + 1),
    )
    _check_sum(trained)
    source = trained.preprocessor.source
    if isinstance(model, HasEffects):
        tables, intercept = model.effects()
        if of_column is not None:
            owners = source.columns_of(np.array([each.axes[0].feature for each in tables], np.intp))
            tables = [tables[at] for at in np.flatnonzero(owners == of_column) if len(tables[at].axes) == 1]
        items = [_of_additive(trained, each) for each in tables[wanted]]
    else:
        coef, intercept = model.coefficients()
        used = np.flatnonzero(coef.any(axis=1))
        parts = source.parts(
            used if of_column is None else used[source.columns_of(used) == of_column], wanted
        )
        items = [_of_linear(trained, part, coef[part.features]) for part in parts]
    following = start + limit if limit and len(items) > limit else None
    return heading(trained, intercept) | {"items": items[:limit], "next": following}


def _check_sum(trained: TrainedModel) -> None:
    own = trained.preprocessor
    obstacles = {
        "A text has no value to look up": own.reads_text,
        "An encoder's features stand for no pixels": own.encodes_pictures,
        "Deskewing mixes the pixels": own.deskew,
        'The scale "unit_rows" mixes the columns': own.scale == "unit_rows",
        'The scale "robust" bends each number into a curve that no list of values gives': own.scale
        == "robust",
    }
    if cause := next((cause for cause, holds in obstacles.items() if holds), None):
        advice = " POST /effects gives the partial dependence on a dataset." * (not own.encodes_pictures)
        advice += " GET /coefficients lists its weights." * bool(trained.model.having(HasCoefficients))
        raise Conflict("not_a_sum", f"{cause}, so this model cannot be written as a sum of effects.{advice}")


def _of_linear(trained: TrainedModel, part: ColumnPart, coef: np.ndarray) -> dict[str, Any]:
    own = trained.preprocessor
    offset, divisor = (
        np.broadcast_to(each, own.width)[part.features] for each in (own.scaling.offset, own.scaling.divisor)
    )
    slopes = coef / divisor[:, None]
    if part.levels is not None:
        grid = _grid(own, part, np.arange(len(part.levels)))
        return shown(trained, [grid], part.encode(grid.cells) @ slopes)
    fences = _fences(own, part)
    is_held = np.isfinite(ends := np.clip(part.span, *fences)).all()
    grid = _grid(own, part, np.unique(ends if is_held else _range(own, part)))
    features = part.encode(grid.cells)
    features[:, 0] = features[:, 0].clip(*fences)
    slope = None if is_held else _for_class(trained, slopes[0])
    return shown(trained, [grid], (features - offset) @ slopes) | {"slope": slope}


def _of_additive(trained: TrainedModel, effect: Effect) -> dict[str, Any]:
    own, table, grids = trained.preprocessor, effect.table, []
    for axis in effect.axes:
        (part,) = own.source.parts(np.array([axis.feature]))
        if part.levels is None:
            ends = np.clip(part.span, *_fences(own, part))
            cells = np.unique(np.clip(axis.knots if len(axis.knots) else [0.0], *ends))
        else:  # a calendar's are numbers to the model, and need not all be knots
            cells = np.arange(len(part.levels))
            cells = cells if part.name else cells[np.isin(cells, axis.knots)]
        grids.append(grid := _grid(own, part, cells))
        table = np.moveaxis(_looked_up(table, axis, part.encode(grid.cells)[:, 0]), 0, -2)
    return shown(trained, grids, table)


def _looked_up(table: np.ndarray, axis: Axis, values: np.ndarray) -> np.ndarray:
    """Along its first axis, at these values of the feature."""
    last = len(axis.knots)
    is_known = np.isin(values, axis.knots) if axis.is_category or not last else ~np.isnan(values)
    places = np.where(is_known, np.interp(values, axis.knots, np.arange(last)) if last else 0, last)
    below, above = table[np.floor(places).astype(np.intp)], table[np.ceil(places).astype(np.intp)]
    return below + ((places % 1) * (above - below).T).T


def _grid(own: Preprocessor, part: ColumnPart, cells: np.ndarray) -> Grid:
    others = [UNSEEN] * (part.levels is not None and part.name is None)  # a calendar has none
    column = int(own.source.columns_of(np.array([part.first]))[0])
    return Grid(part, column, part.with_missing(np.r_[cells, others]))


def _fences(own: Preprocessor, part: ColumnPart) -> np.ndarray:
    if not own.fences:
        return np.array([-np.inf, np.inf])
    return own.fences.ends.take(part.first, axis=1, mode="clip").astype(np.float64)


def _range(own: Preprocessor, part: ColumnPart) -> np.ndarray:
    """In training. Where that is not known, any two points give a line."""
    if own.ranges:
        return np.array([each.take(part.first, mode="clip") for each in (own.ranges.low, own.ranges.high)])
    return (part.fill or 0.0) + np.arange(2.0)
