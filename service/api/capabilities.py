"""What this server can train, and how much it takes."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from service.api.parameters import TheBackend
from service.schemas.spec import MOST_FOLDS
from solvers.families.registry import OFFERS

router = APIRouter(tags=["service"])


class Combination(BaseModel):
    model: str
    loss: str | None
    penalty: str | None
    solver: str
    certified: bool = Field(description="Whether its models carry a duality gap, for lambda above 0.")


class Capabilities(BaseModel):
    combinations: list[Combination] = Field(
        description="With `kernel.landmarks`, a kernel model takes every linear one."
    )
    limits: dict[str, int]


@router.get("/capabilities", response_model=Capabilities)
def capabilities(backend: TheBackend) -> Any:
    settings = backend.settings
    limits = {
        "upload_bytes": settings.max_upload_bytes,
        "json_bytes": settings.max_json_bytes,
        "queued_jobs": settings.max_queued_jobs,
        "folds": MOST_FOLDS,
    }
    return {
        "combinations": [offer._asdict() for offer in OFFERS],
        "limits": {f"max_{name}": limit for name, limit in (limits | asdict(backend.limits)).items()},
    }
