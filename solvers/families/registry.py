"""The families. To add one, write its `Family` and give it a line here."""

import pkgutil
from dataclasses import replace

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Family
from riskmin.solvers.core.settings import RANKING_METRICS, FitSettings

_CLASSES = [
    "linear.family:LinearFamily",
    "kernel.family:KernelFamily",
    "neural.family:MlpFamily",
    "convolutional.family:CnnFamily",
    "trees.family:ForestFamily",
    "trees.boosting.family:BoostingFamily",
    "ensemble.family:AutoFamily",
]

FAMILIES: dict[str, Family] = {
    family.name: family for family in (pkgutil.resolve_name(f"{__package__}.{each}")() for each in _CLASSES)
}
SOLVER_NAMES = list(
    dict.fromkeys(["auto", *(offer.solver for family in FAMILIES.values() for offer in family.offers)])
)


def resolve(settings: FitSettings, classes: int) -> FitSettings:
    """Fill in what was left out, and refuse what cannot be trained."""
    family = FAMILIES[settings.family]
    if settings.metric in RANKING_METRICS and classes > 2:
        raise Unsupported(f"validation.metric {settings.metric} is for two classes, and there are {classes}.")
    if family.Options and settings.options is None:
        settings = replace(settings, options=family.Options())
    return family.resolve(settings, classes)


def meaningless(field: str, family: Family) -> Unsupported:
    """The refusal of a spec's field that the family does not take."""
    takers = [other.name for other in FAMILIES.values() if field == other.name or field in other.fields]
    advice = f', or set model to "{takers[0]}"' if len(takers) == 1 else ""
    return Unsupported(f"{field} means nothing for model {family.name}. Leave it out{advice}.")
