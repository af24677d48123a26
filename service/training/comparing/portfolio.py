"""Which candidates `auto` tries for some data, by portfolio.toml, and in what order.

Nothing here is timed, so every worker makes the same choice, however busy it is.
"""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic import BaseModel

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.plan import Plan
from riskmin.service.training.translation import fit_settings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.registry import DEFAULT, FAMILIES

Fields = dict[str, Any]
Traits = Mapping[str, bool]

# With no deadline, the budget is this much work for up to so many rows, and more for more.
_BUDGET, _ROWS, _GROWTH = 20 * PACE, 10_000, 0.72
_BY_SPARSE_SCORE = 5000.0  # by entry and class: wide data is budgeted by those, and not by its rows
_USABLE = 0.8  # of max_seconds
_PLAIN_WORTH = 0.2  # of a family that is tried with its defaults


class Entry(BaseModel, extra="forbid"):
    """A candidate of portfolio.toml, once its conditions are settled."""

    name: str
    spec: Fields
    share: float
    worth: float | None = None
    times: dict[str, float] = {}
    effort: float = 1.0


class Proposal(NamedTuple):
    name: str
    fields: Fields  # of a spec
    work: float  # roughly the most that its fits take
    worth: float  # the share of the budget beyond which it is not tried
    is_first: bool  # of its family

    @property
    def family(self) -> str:
        return self.fields["model"]


class Programme(NamedTuple):
    proposals: list[Proposal]  # each family's first, the cheapest first, and then the others. At least one
    budget: float  # the work that they were sized to
    too_costly: list[str]  # the names of those that were left out
    missing: list[str]  # for each family that would have been tried but for its library: what to install


def programme(base: Plan, sizes: Mapping[str, Size]) -> Programme:
    """`sizes` are of the features as each family that may be tried takes them."""
    traits = {family: traits_of(base, size) for family, size in sizes.items()}
    most, are_named = _USABLE * base.spec.max_seconds * PACE, bool(base.settings.options.families)
    budget = min(most, max(_usual_budget(sizes[family], traits[family]) for family in sizes))
    offered, missing = [], []
    for family, size in sizes.items():
        own = list(_proposals(family, size, traits[family], budget))
        if not own and (are_named or not _listed(family)):
            work = size.fits * FAMILIES[family].cost(_settings({"model": family}, size), size).first
            own = [Proposal(family, {"model": family}, work, _PLAIN_WORTH, True)]
        if own and (advice := FAMILIES[family].missing_library()):
            missing.append(advice)
        else:
            offered += own
    if not offered:
        raise Unsupported(" ".join(missing))
    offered.sort(key=lambda each: (not each.is_first, each.work))

    # The default model is what all others are measured against, so only a deadline rules it out.
    too_slow = [
        each
        for each in offered
        if each.work > each.worth * (most if each.is_first and each.family == DEFAULT else budget)
    ]
    dropped = {each.family for each in too_slow if each.is_first}
    kept = [each for each in offered if each not in too_slow and each.family not in dropped]
    # A family that the spec names is tried however slow it is, as far as the deadline allows.
    kept += [each for each in too_slow if each.is_first and are_named]
    kept = kept or offered[:1]
    return Programme(kept, budget, [each.name for each in offered if each not in kept], missing)


def traits_of(plan: Plan, size: Size) -> Traits:
    """What the conditions in portfolio.toml may name, beside `slow`."""
    dataset, columns = plan.dataset, plan.columns
    has_image_shape = plan.spec.image is not None or dataset.image_shape is not None
    return {
        "table": dataset.kind == "table",
        "sparse": size.is_sparse,
        "sparse_and_wide": size.is_sparse and size.width > 1000,
        "many_columns": size.width > 40 * max(1, 10 // size.classes),
        "image": has_image_shape or _looks_like_images(dataset),
        "image_shape": has_image_shape,
        "categories": any(column.type == "category" for column in columns),
        "missing": any(column.missing and column.type in ("number", "date") for column in columns),
    }


def _looks_like_images(dataset: Dataset) -> bool:
    """Wide rows of bytes, which have one scale."""
    return (
        isinstance(dataset, MatrixDataset)
        and dataset.values.dtype == "uint8"
        and 64 <= dataset.width <= 2**14
        and dataset.values.max() > 15
    )


def _usual_budget(size: Size, traits: Traits) -> float:
    by_rows = _BUDGET * max(size.rows / _ROWS, 1.0) ** _GROWTH
    if traits["image"]:
        return 4 * by_rows
    return max(by_rows, _BY_SPARSE_SCORE * size.entries * size.classes * size.is_sparse)


def _proposals(name: str, size: Size, traits: Traits, budget: float) -> Iterator[Proposal]:
    family = FAMILIES[name]

    def work(fields: Fields) -> float:
        return family.cost(_settings(fields, size), size).whole

    first = next(_entries(name, {**traits, "slow": False}), None)
    is_slow = first is not None and work(first.spec) > first.share * budget
    for place, entry in enumerate(_entries(name, {**traits, "slow": is_slow})):
        sized = family.sized(_settings(entry.spec, size), size, entry.share * budget, entry.times)
        fields = _merged(entry.spec, sized)
        yield Proposal(entry.name, fields, entry.effort * work(fields), entry.worth or entry.share, not place)


def _settings(fields: Fields, size: Size) -> FitSettings:
    settings = fit_settings(Spec.model_validate(fields | {"dataset_id": ""}))
    return FAMILIES[settings.family].resolved(settings, size.classes)


@cache
def _portfolio() -> Fields:
    return tomllib.loads(files(__package__).joinpath("portfolio.toml").read_text("utf-8"))


def _listed(family: str) -> list[Fields]:
    return _portfolio()["candidates"].get(family, [])


def _entries(family: str, traits: Traits) -> Iterator[Entry]:
    for listed in _listed(family):
        own = _settled(listed, traits)
        if "like" in own:
            own = _merged(own, _settled(_portfolio()["presets"][own.pop("like")], traits))
        if "only" not in own or _holds(own.pop("only"), traits):
            yield Entry(**_merged(own, {"spec": {"model": family}}))


def _settled(table: Fields, traits: Traits) -> Fields:
    """With those of its `if`s applied that hold."""
    own = dict(table)
    for condition, changes in own.pop("if", {}).items():
        own = _merged(own, changes) if _holds(condition, traits) else own
    return own


def _holds(condition: str, traits: Traits) -> bool:
    return all(traits[term.removeprefix("not ")] != term.startswith("not ") for term in condition.split(", "))


def _merged(fields: Fields, changes: Fields) -> Fields:
    return fields | {
        name: _merged(fields.get(name, {}), value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }
