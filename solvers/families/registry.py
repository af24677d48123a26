"""The families. To add one, write its `Family` and give it a line here. The first is the default."""

import pkgutil

from riskmin.solvers.core.family import Family
from riskmin.solvers.core.settings import FitSettings

_CLASSES = [
    "linear.family:LinearFamily",
    "additive.family:AdditiveFamily",
    "kernel.family:KernelFamily",
    "neural.family:MlpFamily",
    "convolutional.family:CnnFamily",
    "trees.family:ForestFamily",
    "trees.boosting.family:BoostingFamily",
]

FAMILIES: dict[str, Family] = {
    family.name: family for family in (pkgutil.resolve_name(f"{__package__}.{each}")() for each in _CLASSES)
}
DEFAULT = next(iter(FAMILIES))
SOLVER_NAMES = list(
    dict.fromkeys(["auto", *(offer.solver for family in FAMILIES.values() for offer in family.offers)])
)


def resolve(settings: FitSettings, classes: int) -> FitSettings:
    """Fill in what was left out, and refuse what cannot be trained."""
    return FAMILIES[settings.family].resolved(settings, classes)
