"""Refusing a job that cannot fit in memory, and saying what would."""

from solvers.core.errors import Unsupported
from solvers.core.family import Economy, Size
from solvers.core.settings import FitSettings
from solvers.families.registry import FAMILIES


def check(settings: FitSettings, size: Size, limit: float) -> None:
    def needs(settings: FitSettings) -> float:
        return FAMILIES[settings.family].memory(settings, size)

    if needs(settings) <= limit:
        return
    plainest = FitSettings()
    ways = [*FAMILIES[settings.family].economies(settings), [Economy(f"model {plainest.family}", plainest)]]
    first_that_fit = (
        next((each.advice for each in way if needs(each.settings) <= limit), None) for way in ways
    )
    raise Unsupported(
        f"This job needs about {needs(settings) / 1e9:.3g} GB, and a job may use {limit / 1e9:.3g} GB. "
        f"These would fit: {'; '.join(filter(None, first_that_fit)) or 'fewer rows'}."
    )
