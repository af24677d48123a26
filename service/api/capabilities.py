"""What this server can train, and how much it takes."""

from dataclasses import asdict
from functools import cache
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from riskmin.service.api.bodies import self_contained
from riskmin.service.api.parameters import TheBackend
from riskmin.service.encoders import files
from riskmin.service.schemas.spec import FAMILY_OPTIONS, MOST_COMBINATIONS, MOST_FOLDS, Spec
from riskmin.solvers.convex.likelihood import MOST_WEIGHTS
from riskmin.solvers.core.family import Family, ModelType
from riskmin.solvers.core.model import ABILITIES
from riskmin.solvers.families.model_types import MODEL_TYPES

router = APIRouter(tags=["service"])


class Combination(BaseModel):
    model: str
    loss: str | None
    penalty: str | None
    solver: str
    certified: bool = Field(description="Whether its models carry a duality gap, for lambda above 0.")


class FamilyDescription(BaseModel):
    name: str = Field(description="The spec's `model`.")
    fields: list[str] = Field(
        description="Of the spec's fields that not every family takes, those that it does."
    )
    options: dict[str, Any] | None = Field(
        description="The JSON Schema of the spec's field that has its name."
    )
    abilities: list[str] = Field(description=f"What its models can give, of: {', '.join(ABILITIES)}.")
    out_of_bag: bool = Field(description="Its `metrics` come from members that did not see the rows.")
    takes_tags: bool = Field(description="Its target may be a column of tags.")
    compares: bool = Field(description="It tries the other families, and its models have a leaderboard.")
    progress_note: str | None
    missing_library: str | None = Field(description="If it cannot be trained here: what to install.")


class EncoderDescription(BaseModel):
    name: str = Field(description="The spec's `encoder`.")
    reads: Literal["text", "pictures"]
    licence: str
    bytes: int = Field(description="Of its download.")
    installed: bool = Field(description="On the machine that answers.")


class Capabilities(BaseModel):
    families: list[FamilyDescription]
    combinations: list[Combination] = Field(
        description="A model with `landmarks` also takes those of the default family."
    )
    encoders: list[EncoderDescription]
    limits: dict[str, int]
    spec: dict[str, Any] = Field(description="The JSON Schema of a spec.")


@router.get("/capabilities", response_model=Capabilities)
def capabilities(backend: TheBackend) -> Any:
    settings = backend.settings
    limits = {
        "upload_bytes": settings.max_upload_bytes,
        "json_bytes": settings.max_json_bytes,
        "queued_jobs": settings.max_queued_jobs,
        "folds": MOST_FOLDS,
        "combinations": MOST_COMBINATIONS,
        "odds_ratio_weights": MOST_WEIGHTS,
    }
    return {
        "spec": _spec_schema(),
        "families": [_describe(family) for family in MODEL_TYPES.values()],
        "combinations": [
            {"model": name, **offer._asdict()}
            for name, family in MODEL_TYPES.items()
            for offer in family.offers
        ],
        "encoders": files.listing(),
        "limits": {f"max_{name}": limit for name, limit in (limits | asdict(backend.limits)).items()},
    }


@cache
def _spec_schema() -> dict[str, Any]:
    return self_contained(Spec.model_json_schema())


def _describe(family: ModelType) -> dict[str, Any]:
    options = FAMILY_OPTIONS.get(family.name)
    return {
        "name": family.name,
        "fields": [*family.fields, *(["scale"] * (not family.raw_columns))],
        "options": options and options.model_json_schema(),
        "abilities": [
            name for name, ability in ABILITIES.items() if issubclass(family.model_class(), ability)
        ],
        "out_of_bag": family.out_of_bag,
        "takes_tags": family.takes_tags,
        "compares": not isinstance(family, Family),
        "progress_note": family.progress_note,
        "missing_library": family.missing_library(),
    }
