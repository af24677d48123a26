"""The candidates of a spec's `search`: every combination of its values."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from pydantic import ValidationError

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput, about
from riskmin.service.schemas.spec import MOST_COMBINATIONS, Spec
from riskmin.service.training.comparing.comparison import Candidate, Comparison, Planner, with_own_metric
from riskmin.service.training.planning.plan import TrainingJob, make_plan
from riskmin.service.training.planning.translation import for_search
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.settings import RANKING_METRICS
from riskmin.solvers.families.registry import FAMILIES

# With other values of these, candidates would not be judged on the same rows, or in the same job.
_FIXED = ("dataset_id", "target", "weight", "weight_counts", "outliers", "validation", "guarantee")
_OF_THE_JOB = ("search", "name", "metadata", "max_seconds", "distributed", "positive", "threshold", "costs")
_LONGEST_NAME = 120


def comparison(job: TrainingJob, dataset: Dataset) -> Comparison:
    spec, specs, candidates = job.spec, [], []
    for name, values in _combinations(spec.search or {}):
        with _naming(name):
            specs.append((name, _searched(spec, values, dataset)))
    with _naming(specs[0][0]):
        base = make_plan(job._replace(spec=specs[0][1]), dataset, is_base=True)
    planner = Planner(base)
    for name, own in specs:
        with _naming(name):
            candidates.append(Candidate(name, planner.plan(own)))
    metric = spec.validation.metric if spec.validation else "risk"
    if metric in RANKING_METRICS and len(base.examples.classes) > 2:
        raise Unsupported(f"validation.metric {metric} is for two classes.")
    return Comparison(base, candidates, metric)


def _combinations(search: dict[str, list[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for field in search:
        if (top := field.partition(".")[0]) in _FIXED + _OF_THE_JOB:
            why = "candidates must be judged on the same rows" if top in _FIXED else "it is the whole job's"
            raise InvalidInput("bad_search", f"search: {top} cannot vary, since {why}.")
    if (count := math.prod(map(len, search.values()))) > MOST_COMBINATIONS:
        many = count if count < 10**9 else "billions of"
        raise InvalidInput(
            "bad_search", f"search has {many} combinations, and the limit is {MOST_COMBINATIONS}."
        )
    for values in product(*search.values()):
        chosen = dict(zip(search, values, strict=True))
        words = (f"{field} {_spelled(value)}" for field, value in chosen.items())
        yield ", ".join(words)[:_LONGEST_NAME], chosen


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else show(value)


@contextmanager
def _naming(candidate: str) -> Iterator[None]:
    """Gives a refusal the candidate's name."""
    with about(f"search, with {candidate}"):
        try:
            yield
        except Unsupported as error:
            raise InvalidInput("unsupported", str(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            field = "".join(f"{name}: " for name in first["loc"][:1])
            raise InvalidInput("bad_search", f"{field}{first['msg'].rstrip('.')}.") from None


def _searched(spec: Spec, values: dict[str, Any], dataset: Dataset) -> Spec:
    fields = spec.model_dump() | {"search": None}
    for path, value in values.items():
        top, _, inner = path.partition(".")
        if inner and not isinstance(fields.get(top), dict | None):
            raise Unsupported(f"{show(top)} has no fields of its own.")
        fields[top] = (fields.get(top) or {}) | {inner: value} if inner else value
    candidate = Spec.model_validate(fields)
    if candidate.model not in FAMILIES:
        raise Unsupported(
            f"model {candidate.model} makes its own search. Leave out `search`, or name a family."
        )
    return with_own_metric(for_search(candidate, values, dataset))
