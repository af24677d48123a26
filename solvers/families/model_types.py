"""All that a spec's `model` can name: the families, and `auto`."""

from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import Len

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import ModelType
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import option
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.registry import FAMILIES


@dataclass(frozen=True)
class AutoOptions:
    """For `model: "auto"`."""

    families: Annotated[list[str], Len(1, 100)] | None = option(
        "Those that it may try; by default all.", None
    )
    blend: bool = option("If false, the best single model is returned.", True)


class Auto(ModelType):
    """No one fit trains it, but a kind of job that compares the families' models and blends them."""

    name = "auto"
    Options = AutoOptions
    fields = ("validation.metric",)
    out_of_bag = True
    takes_tags = True

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.ensemble.blend import Blend

        return Blend

    def resolve(self, settings: FitSettings, classes: int) -> FitSettings:
        for name in settings.options.families or ():
            if name not in FAMILIES:
                raise Unsupported(f"auto.families: {name[:80]!r} is not one of {', '.join(FAMILIES)}.")
            if settings.tags:
                FAMILIES[name].for_tags(settings)
        return replace(settings, metric="log_loss" if settings.metric == "risk" else settings.metric)

    def tunes(self, settings: FitSettings) -> bool:
        return True


MODEL_TYPES: dict[str, ModelType] = {**FAMILIES, Auto.name: Auto()}
