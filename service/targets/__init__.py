"""What a model predicts. A kind of target is a subclass of `Target`, which these three functions name."""

from typing import Any

from pydantic import TypeAdapter

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import Roles, check_roles
from riskmin.service.data.options import Limits
from riskmin.service.targets import classes
from riskmin.service.targets.examples import Examples
from riskmin.service.targets.target import Target
from riskmin.solvers.core.settings import FitSettings


def select(dataset: Dataset, roles: Roles, limits: Limits) -> Examples:
    """Raises InvalidInput for everything that can be known to be wrong before training."""
    check_roles(dataset, roles)
    return classes.select(dataset, roles, limits)


def load(manifest: dict[str, Any], settings: FitSettings) -> Target:
    """From a model's manifest, which holds what `Target.stored` gave."""
    own = {name: manifest[name] for name in classes.STORED if name in manifest}
    return classes.Classes(manifest["target"], positive_code=settings.positive_code, **own)


def check_manifest(content: bytes, limits: Limits) -> None:
    """Of a model from elsewhere, before it is loaded."""
    TypeAdapter(classes.Classes).validate_json(content, strict=True).check(limits)
