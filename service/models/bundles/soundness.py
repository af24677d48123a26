"""Loading a model's folder that came from elsewhere, and checking that its parts fit together."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from riskmin.service import targets
from riskmin.service.data import storage
from riskmin.service.data.features.preprocessor import MANIFEST
from riskmin.service.data.options import Limits
from riskmin.service.models.profile import MOST_SCORES, Profile
from riskmin.service.models.trained import MANIFEST as OF_MODEL
from riskmin.service.models.trained import SEEN, TrainedModel
from riskmin.service.schemas.evaluation import Curves
from riskmin.service.schemas.models import LeaderboardEntry, Model, PathPoint
from riskmin.service.schemas.odds_ratios import OddsRatios
from riskmin.solvers.core import checks


@dataclass
class _Manifest:
    """Those of a TrainedModel's fields that are plain values."""

    duality_gap: None
    path: list[PathPoint]
    count_column: str | None
    leaderboard: list[LeaderboardEntry]
    curves: Curves | None
    group: str | None = None
    time: str | None = None
    odds_ratios: OddsRatios | Literal["cut_short"] | None = None


def load(folder: Path, limits: Limits) -> TrainedModel:
    manifest = (folder / OF_MODEL).read_bytes()
    TypeAdapter(_Manifest).validate_json(manifest, strict=True)
    targets.check_manifest(manifest, limits)
    for path in folder.rglob(MANIFEST):
        limits.check_columns(len(storage.read_manifest(path).get("inputs", ())))
    checks.require(not (folder / SEEN).exists(), "it holds a file that no model has")
    trained = TrainedModel.load(folder)
    trained.preprocessor.check(limits)
    trained.model.check(trained.preprocessor.width, trained.profile.average if trained.profile else None)
    checks.require(trained.model.classes == len(trained.classes), "the model has other classes")
    has_tags = trained.target.description().get("tags", False)
    checks.require(has_tags is trained.model.tags is trained.settings.tags, "only a part of it is for tags")
    rule = trained.target.rule
    checks.require(type(rule.positive) is int and rule.positive in (0, 1), "positive is no class")
    checks.require(rule.costs is None or trained.model.has_probabilities, "costs need probabilities")
    if trained.profile:
        _check_profile(trained.profile, trained)
    return trained


def description(fields: Any, trained: TrainedModel) -> dict[str, Any]:
    """What a caller relies on is taken from the model itself."""
    own = trained.preprocessor.description() | {"tags": trained.model.tags}
    text = json.dumps(fields | own | trained.target.description(), allow_nan=False)
    about = Model.model_validate_json(text).model_dump(mode="json", by_alias=True)
    ids = (about[name] for name in ("id", "job_id", "dataset_id"))
    checks.require(all(re.fullmatch("[a-z0-9_]{1,40}", each) for each in ids), "an id is none of riskmin's")
    return about


def _check_profile(profile: Profile, trained: TrainedModel) -> None:
    source, columns = trained.preprocessor.source, profile.inputs.columns
    count = sum(each.length for each in source.inputs) or None  # a matrix's may be any of them
    count, most = (source.width, 1) if trained.preprocessor.encodes_pictures else (count, source.columns)
    checks.indices("the profile's columns", columns, (count,), most)
    is_ordered = len(columns) and (np.diff(columns) > 0).all()
    checks.require(count or is_ordered, "the profile's columns are out of order")
    profile.inputs.check(len(columns))
    if own := profile.sampling:
        is_typed = list(map(type, own)) == [float, float, bool, bool]
        checks.require(is_typed and all(1 <= size < 2**63 for size in own[:2]), "a sample's size is no count")
    for each in (profile.scores, profile.held_scores):
        each.check(min(trained.model.score_count, MOST_SCORES))
