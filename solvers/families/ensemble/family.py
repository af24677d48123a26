"""The auto family: which of the other families' candidates to try, and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from annotated_types import Len

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Candidate, Family, Shape
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import option
from riskmin.solvers.core.settings import FitSettings

# Seconds here are a measure of work: they are estimated from the data's size, and never timed.
# With no deadline, candidates are sized to this many for up to so many rows, and to more for more.
_SECONDS, _ROWS, _GROWTH = 20.0, 10_000, 0.72
_SECONDS_A_SPARSE_SCORE = 5e-6  # by entry and class: wide data is sized by those, and not by its rows
_USABLE = 0.8  # of max_seconds


@dataclass(frozen=True)
class AutoOptions:
    """For `model: "auto"`."""

    families: Annotated[list[str], Len(1, 100)] | None = option(
        "Those that it may try; by default all.", None
    )
    blend: bool = option("If false, the best single model is returned.", True)


class Entry(NamedTuple):
    family: str
    candidate: Candidate
    is_first: bool  # of its family


class Programme(NamedTuple):
    entries: list[Entry]  # each family's first, the cheapest first, and then the others. At least one
    seconds: float  # that they were sized to
    too_costly: list[str]  # the names of those that were left out
    missing: list[str]  # for each family that would have been tried but for its library: what to install


class AutoFamily(Family):
    name = "auto"
    Options = AutoOptions
    fields = ("validation.metric",)
    compares = True
    out_of_bag = True

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.ensemble.blend import Blend

        return Blend

    def resolve(self, settings: FitSettings, classes: int) -> FitSettings:
        known = _others()
        for name in settings.options.families or ():
            if name not in known:
                raise Unsupported(f"auto.families: {name[:80]!r} is not one of {', '.join(known)}.")
        return replace(settings, metric="log_loss" if settings.metric == "risk" else settings.metric)

    def tunes(self, settings: FitSettings) -> bool:
        return True


def programme(settings: FitSettings, shape_for: Callable[[Family], Shape]) -> Programme:
    named = settings.options.families
    families = [family for name, family in _others().items() if not named or name in named]
    seconds = min(_USABLE * settings.max_seconds, max(_usual_seconds(shape_for(each)) for each in families))
    offered = [
        entry for family in families for entry in _offers(family, shape_for(family), seconds, bool(named))
    ]
    missing = {
        name: advice
        for name in dict.fromkeys(entry.family for entry in offered)
        if (advice := _others()[name].missing_library())
    }
    if not (offered := [entry for entry in offered if entry.family not in missing]):
        raise Unsupported(" ".join(missing.values()))
    offered.sort(key=lambda entry: (not entry.is_first, entry.candidate.seconds))

    def most_seconds(entry: Entry) -> float:
        """The default model is what all others are measured against, so only a deadline rules it out."""
        is_default = entry.is_first and entry.family == ConvexSettings.family
        return entry.candidate.worth * (_USABLE * settings.max_seconds if is_default else seconds)

    too_slow = [entry for entry in offered if entry.candidate.seconds > most_seconds(entry)]
    dropped = {entry.family for entry in too_slow if entry.is_first}
    kept = [entry for entry in offered if entry not in too_slow and entry.family not in dropped]
    # A family that the spec names is tried however slow it is, as far as the deadline allows.
    kept += [entry for entry in too_slow if entry.is_first and named]
    kept = kept or offered[:1]
    too_costly = [entry.candidate.name for entry in offered if entry not in kept]
    return Programme(kept, seconds, too_costly, list(missing.values()))


def _offers(family: Family, shape: Shape, seconds: float, is_named: bool) -> Iterator[Entry]:
    candidates = list(family.candidates(shape, seconds))
    if is_named and not candidates:
        candidates = list(Family.candidates(family, shape, seconds))
    return (Entry(family.name, each, place == 0) for place, each in enumerate(candidates))


def _usual_seconds(shape: Shape) -> float:
    size = shape.size
    by_rows = _SECONDS * max(size.rows / _ROWS, 1.0) ** _GROWTH
    if shape.is_image:
        return 4 * by_rows
    return max(by_rows, _SECONDS_A_SPARSE_SCORE * size.entries * size.classes * shape.is_sparse)


def _others() -> dict[str, Family]:
    from riskmin.solvers.families.registry import FAMILIES  # which imports this module

    return {name: family for name, family in FAMILIES.items() if not family.compares}
