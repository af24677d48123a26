"""From one spec to the plans of its candidates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import MOST_COMBINATIONS, Spec
from riskmin.service.targets import select
from riskmin.service.training.comparing import portfolio
from riskmin.service.training.fitting import screened
from riskmin.service.training.plan import (
    Examine,
    Plan,
    as_invalid_input,
    check_memory,
    dataset_of,
    first_plan,
    make_plan,
    size_of,
)
from riskmin.service.training.size import estimate
from riskmin.service.training.translation import for_search, outlier_action, preparation, roles
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import PACE, Family, Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import RANKING_METRICS, Metric
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import FAMILIES

# With other values of these, candidates would not be judged on the same rows, or in the same job.
_FIXED = ("dataset_id", "target", "weight", "weight_counts", "outliers", "validation")
_OF_THE_JOB = ("search", "name", "max_seconds", "distributed", "positive", "threshold", "costs")
_LONGEST_NAME = 120


class Candidate(NamedTuple):
    name: str
    plan: Plan  # with the comparison's folds
    seconds: float = math.inf  # roughly the most that it should take
    is_first: bool = True  # or else it is tried only if the first of its family does well

    @property
    def key(self) -> str:
        """The same on any worker. Its number is not, where one lacks a library or has less memory."""
        return sha256(f"{self.name} {self.plan.spec.model_dump_json()}".encode()).hexdigest()[:16]


class Refusal(NamedTuple):
    """Of a candidate that cannot be planned."""

    name: str
    spec: Spec
    message: str


class Comparison(NamedTuple):
    base: Plan  # the rows, and which of them are held out
    candidates: list[Candidate]
    metric: Metric
    blends: bool
    seconds: float = math.inf  # of work, that the candidates were sized to
    too_costly: Sequence[str] = ()  # the names of others, which that left no room for
    refused: Sequence[Refusal] = ()

    def screened(self) -> "Comparison":
        """All candidates treat outliers alike, and have the same warnings about the data."""
        keenest = max([self.base, *(each.plan for each in self.candidates)], key=_minds_outliers)
        base = screened(self.base._replace(spec=keenest.spec, settings=keenest.settings))
        dropped = (self.base.examples.row_weights != base.examples.row_weights).nonzero()[0]

        def alike(plan: Plan) -> Plan:
            spec = plan.spec.model_copy(update={"outliers": base.spec.outliers})
            plan = plan._replace(spec=spec, warnings=base.warnings, fences=base.fences)
            return plan._replace(examples=plan.examples.without(dropped)) if len(dropped) else plan

        candidates = [each._replace(plan=alike(each.plan)) for each in self.candidates]
        return self._replace(base=base, candidates=candidates)


def _minds_outliers(plan: Plan) -> tuple[bool, bool]:
    """Whether they sway its family, and whether they are to be dealt with."""
    return not MODEL_TYPES[plan.settings.family].raw_columns, outlier_action(
        plan.spec, plan.settings
    ) != "auto"


def compares(spec: Spec) -> bool:
    return bool(spec.search) or spec.model not in FAMILIES


def plan_comparison(
    spec: Spec, load: Callable[[str], Dataset], limits: Limits, examine: Examine | None
) -> Comparison:
    return (_plan_search if spec.search else _plan_auto)(spec, load, limits, examine)


def _plan_search(
    spec: Spec, load: Callable[[str], Dataset], limits: Limits, examine: Examine | None
) -> Comparison:
    combinations, dataset = list(_combinations(spec.search or {})), dataset_of(spec, load)
    specs = [_in_search(_searched, name, spec, values, dataset) for name, values in combinations]
    unhurried = specs[0].model_copy(update={"max_seconds": math.inf})
    planner = _Planner(
        _in_search(make_plan, combinations[0][0], unhurried, load, limits, examine, True), limits
    )
    candidates = [
        Candidate(name, _in_search(planner.plan, name, each))
        for (name, _), each in zip(combinations, specs, strict=True)
    ]
    metric = spec.validation.metric if spec.validation else "risk"
    if metric in RANKING_METRICS and len(planner.base.examples.classes) > 2:
        raise InvalidInput("unsupported", f"validation.metric {metric} is for two classes.")
    return Comparison(planner.base, candidates, metric, False)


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


def _in_search(make: Callable[..., Any], name: str, *arguments: Any) -> Any:
    """What `make` gives, or else its refusal with the candidate's name."""
    try:
        with as_invalid_input():
            return make(*arguments)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"search, with {name}: {error.message}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{part}: " for part in fault["loc"][:1])
        raise InvalidInput("bad_search", f"search, with {name}: {place}{fault['msg'].rstrip('.')}.") from None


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
    return _with_own_metric(for_search(candidate, values, dataset))


def _with_own_metric(spec: Spec) -> Spec:
    """A family that chooses nothing by held-out rows would refuse a metric."""
    if not spec.validation or "validation.metric" in FAMILIES[spec.model].fields:
        return spec
    return spec.model_copy(update={"validation": spec.validation.model_copy(update={"metric": "risk"})})


def _plan_auto(
    spec: Spec, load: Callable[[str], Dataset], limits: Limits, examine: Examine | None
) -> Comparison:
    base = make_plan(spec, load, limits, examine, True)
    planner, settings = _Planner(base, limits), base.settings
    sizes = {name: planner.size(name) for name in FAMILIES if name in (settings.options.families or FAMILIES)}
    with as_invalid_input():
        proposals, budget, too_costly, missing = portfolio.programme(base, sizes)
    candidates, refused, seconds = [], [], budget / PACE
    for offer in proposals:
        own, size = _proposed(spec, FAMILIES[offer.family], offer.fields), sizes[offer.family]
        try:
            with_encoding = (offer.work + size.fits * size.encoding_work) / PACE
            candidates.append(Candidate(offer.name, planner.plan(own), with_encoding, offer.is_first))
        except Unsupported as error:  # too large for the memory
            refused.append(Refusal(offer.name, own, str(error)))
    if not candidates:
        raise InvalidInput("unsupported", refused[0].message)
    left_out = [Notice("family_left_out", f"A family was not tried: {advice}") for advice in missing]
    base, blends = planner.base._replace(warnings=(*base.warnings, *left_out)), settings.options.blend
    return Comparison(base, candidates, settings.metric, blends, seconds, too_costly, refused)


def _proposed(spec: Spec, family: Family, proposal: dict[str, Any]) -> Spec:
    """What the user said of the columns holds for every candidate that it means something for."""
    # Calibration would undo the class weights.
    own: dict[str, Any] = {
        "model": family.name,
        spec.model: None,
        "calibrate": spec.calibrate or spec.class_weight is None,
    }
    if family.raw_columns or spec.scale != "auto":
        own["scale"] = "auto" if family.raw_columns else spec.scale
    if spec.image:
        own["missing"] = spec.missing
    if spec.validation and spec.validation.metric == "log_loss":  # which is what these minimise anyway
        own["validation"] = spec.validation.model_dump() | {"metric": "risk"}
    return _with_own_metric(Spec.model_validate(spec.model_dump() | proposal | own))


class _Planner:
    """Makes candidates' plans from the base's, and works out only once what they have in common."""

    def __init__(self, base: Plan, limits: Limits) -> None:
        self.base, self._limits = base, limits
        self._sizes: dict[str, Size] = {}
        self._examples = {repr(roles(base.spec)): (base.examples, base.held_dataset)}

    def plan(self, spec: Spec) -> Plan:
        base, own_roles = self.base, roles(spec)
        if repr(own_roles) not in self._examples:
            examples = select(base.dataset, own_roles, self._limits)
            if examples.classes != base.examples.classes:
                raise Unsupported("class_weight gives a class no weight, where another candidate's does not.")
            held = base.held_dataset
            held = held and (held[0], examples.alike(held[0], own_roles))
            self._examples[repr(own_roles)] = base.found.applied(examples), held
        examples, held_dataset = self._examples[repr(own_roles)]
        plan = first_plan(spec, base.dataset, examples, base.found)
        plan = plan._replace(folds=base.folds, held_dataset=held_dataset, validation=base.validation)
        if (key := encoding_of(plan)) not in self._sizes:
            self._sizes[key] = size_of(plan)
        check_memory(plan, self._sizes[key], self._limits)
        return plan

    def size(self, family: str) -> Size:
        spec, dataset, examples, settings, _, folds, *_ = self.base
        wanted = preparation(spec, replace(settings, family=family), dataset)
        if (key := repr(wanted)) not in self._sizes:
            self._sizes[key] = estimate(dataset, self.base.roles, wanted, len(examples.classes))
        size = self._sizes[key]._replace(fits=1 + (len(folds.held) if folds else 0))
        if examples.split.copies is not None:
            size = size.of_share(float(np.mean(examples.cases > 0)))
        has_text = any(column.type == "text" for column in self.base.columns)
        has_gaps = isinstance(dataset, MatrixDataset) and size.entries < size.rows * size.width
        return size._replace(is_sparse=has_text or has_gaps)


def encoding_of(plan: Plan) -> str:
    """Plans that agree in this have the same features and weights."""
    return repr((plan.roles, preparation(plan.spec, plan.settings, plan.dataset)))
