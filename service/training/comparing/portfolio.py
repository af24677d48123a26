"""Reading portfolio.toml: a family's candidates for some data, sized to a budget of work."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic import BaseModel

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.planning.plan import Plan
from riskmin.service.training.planning.translation import fit_settings
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.registry import FAMILIES

Fields = dict[str, Any]
Traits = dict[str, bool]

_PLAIN_WORTH = 0.2  # of a family that is tried with its defaults
_MOST_ROWS, _MOST_ENTRIES, _MOST_CLASSES = 100_000, 3_000_000, 20  # of an ordinary table
_PHRASE_BYTES = 1000  # of a row's features: about 250 letters


class Entry(BaseModel, extra="forbid"):
    """A candidate of portfolio.toml, once its conditions are settled."""

    name: str
    spec: Fields = {}
    share: float
    worth: float | None = None
    times: dict[str, float] = {}
    effort: float = 1.0
    sure: bool = False


class EncoderEntry(NamedTuple):
    name: str
    only: str
    worth: float
    unless: str = ""


class Proposal(NamedTuple):
    name: str
    family: str
    fields: Fields  # of a spec
    work: float  # roughly the most that its fits take
    worth: float  # the share of the budget beyond which it is not tried
    is_first: bool  # of its kind
    is_sure: bool = False
    encoder: str | None = None

    @property
    def kind(self) -> tuple[str, str | None]:
        return self.family, self.encoder


def encoders(traits: Traits) -> list[EncoderEntry]:
    """Those that suit the data."""
    listed = (EncoderEntry(**each) for each in _portfolio()["encoders"])
    return [each for each in listed if _holds(each.only, traits)]


def proposals(
    name: str, size_of: Callable[[Fields], Size], traits: Traits, budget: float, is_named: bool
) -> list[Proposal]:
    """A family that the spec names has at least one. `size_of` gives the features' size under some fields."""
    family, size = FAMILIES[name], size_of({})
    listed = _portfolio()["encoded" if traits["encoded"] else "candidates"].get(name, [])
    if traits["ordinary"] and not traits["encoded"]:
        listed = _portfolio()["ordinary"].get(name, listed)
    if traits["tags"] and not family.takes_tags:
        return []

    def settings(fields: Fields) -> FitSettings:
        spec = Spec.model_validate(fields | {"dataset_id": "", "model": name})
        return family.resolved(replace(fit_settings(spec), tags=traits["tags"]), size.classes)

    def proposal(entry: Entry, is_first: bool) -> Proposal:
        own = size_of(entry.spec)
        sized = family.sized(settings(entry.spec), own, entry.share * budget, entry.times)
        fields = _merged(entry.spec, sized)
        work = entry.effort * family.cost(settings(fields), own).whole
        return Proposal(entry.name, name, fields, work, entry.worth or entry.share, is_first, entry.sure)

    if first := next(_entries(listed, traits | {"slow": False}), None):
        is_slow = family.cost(settings(first.spec), size_of(first.spec)).whole > first.share * budget
        entries = _entries(listed, traits | {"slow": is_slow})
        return [proposal(entry, place == 0) for place, entry in enumerate(entries)]
    if (listed or traits["encoded"]) and not is_named:
        return []
    return [Proposal(name, name, {}, size.fits * family.cost(settings({}), size).first, _PLAIN_WORTH, True)]


def traits_of(plan: Plan, size: Size) -> Traits:
    """What the conditions in portfolio.toml may name, beside `slow`."""
    dataset, columns = plan.dataset, plan.columns
    has_image_shape = plan.spec.image is not None or dataset.image_shape is not None
    is_mixed = any(column.type != "text" for column in columns)
    is_image = has_image_shape or _looks_like_images(dataset)
    is_small = size.rows <= _MOST_ROWS and size.entries <= _MOST_ENTRIES and size.classes <= _MOST_CLASSES
    is_plain = all(column.type != "text" for column in columns) and not (size.is_sparse or plan.settings.tags)
    return {
        "ordinary": is_small and is_plain and not (is_image or isinstance(dataset, GenotypeDataset)),
        "table": dataset.kind == "table",
        "tags": plan.settings.tags,
        "encoded": plan.preparation.encoder is not None,
        "mixed": is_mixed,
        "phrases": bool(columns) and not is_mixed and dataset.float_bytes < _PHRASE_BYTES * dataset.rows,
        "sparse": size.is_sparse,
        "sparse_and_wide": size.is_sparse and size.width > 1000,
        "many_columns": size.width > 40 * max(1, 10 // size.classes),
        "multiclass": size.classes > 2,
        "image": is_image,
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


@cache
def _portfolio() -> Fields:
    return tomllib.loads(files(__package__).joinpath("portfolio.toml").read_text("utf-8"))


def _entries(listed: list[Fields], traits: Traits) -> Iterator[Entry]:
    for table in listed:
        own = _settled(table, traits)
        if "like" in own:
            own = _merged(own, _settled(_portfolio()["presets"][own.pop("like")], traits))
        if "only" not in own or _holds(own.pop("only"), traits):
            yield Entry(**own)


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
