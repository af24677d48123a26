"""What a model predicts. A kind of target is a subclass of `Target`, which these three functions name."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.labels import has_label
from riskmin.service.data.datasets.roles import Roles, check_roles
from riskmin.service.data.datasets.table_dataset import TAGS, TableDataset
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.models import Guaranteed
from riskmin.service.targets import classes, tags
from riskmin.service.targets.examples import Examples, with_labels_only
from riskmin.service.targets.target import Target
from riskmin.solvers.core.results import Notice


def select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    """Raises InvalidInput for everything that can be known to be wrong before training."""
    check_roles(dataset, roles)
    if not (is_known := with_outcome(dataset, roles.target)).any():
        raise InvalidInput("missing_label", "No logged row has a label. Send outcomes, and make it again.")
    if is_known.all() or not isinstance(dataset, TableDataset):
        return _select(dataset, roles, limits)
    return _select(with_labels_only(dataset, roles, is_known), roles, limits).among_all(is_known)


def with_outcome(dataset: Dataset, target: str | None) -> np.ndarray:
    """By row. Only a log's may lack one: in a file, a missing label is a mistake."""
    if not isinstance(dataset, TableDataset):
        return np.ones(dataset.rows, bool) if dataset.unlabelled is None else ~dataset.unlabelled
    if not (target and (own := dataset.log_columns) and dataset.find(target) == dataset.find(own.target)):
        return np.ones(dataset.rows, bool)
    return has_label(dataset, target)


def _select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    if not isinstance(dataset, TableDataset) or roles.target is None:
        return classes.select(dataset, roles, limits)
    if dataset.type_of(dataset.column(roles.target, "target")) == TAGS:
        return tags.select(dataset, roles.target, roles, limits)
    if not (advice := tags.labelling.advice(dataset, roles.target)):
        return classes.select(dataset, roles, limits)
    try:
        examples = classes.select(dataset, roles, limits)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"{error.message} {advice}") from None
    return replace(examples, warnings=[Notice("tags_as_classes", advice), *examples.warnings])


def load(manifest: dict[str, Any], positive_code: int) -> Target:
    """From a model's manifest, which holds what `Target.stored` gave."""
    if manifest.get("tags"):
        return tags.Tags(manifest["target"], **{name: manifest[name] for name in tags.STORED})
    own = {name: manifest[name] for name in classes.STORED if name in manifest}
    own["guarantee"] = manifest.get("guarantee") and Guaranteed(**manifest["guarantee"])
    return classes.Classes(manifest["target"], positive_code=positive_code, **own)


def check_manifest(content: bytes, limits: Limits) -> None:
    """Of a model from elsewhere, before it is loaded."""
    kind = tags.Tags if from_json(content).get("tags") else classes.Classes
    TypeAdapter(kind).validate_json(content, strict=True).check(limits)
