"""A spec checked against its dataset. /train runs this to refuse early, and the worker to begin."""

from service.data.dataset import Dataset
from service.data.examples import Examples, select
from service.data.options import Limits
from service.errors import InvalidInput
from service.schemas.spec import Spec
from solvers.catalogue import resolve
from solvers.recipe import Recipe, Unsupported


def plan(spec: Spec, dataset: Dataset, limits: Limits) -> tuple[Examples, Recipe]:
    examples = select(dataset, spec.roles(), limits)
    try:
        return examples, resolve(spec.recipe(), len(examples.classes))
    except Unsupported as error:
        raise InvalidInput("unsupported", str(error)) from None
