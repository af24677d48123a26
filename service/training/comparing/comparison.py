"""A job that tries several specs on the same held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from riskmin.service.schemas.spec import Spec
from riskmin.service.targets import select
from riskmin.service.training.fitting import screened
from riskmin.service.training.planning.plan import Plan, checked_for_memory, first_plan
from riskmin.service.training.planning.translation import outlier_action, roles
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.families.registry import FAMILIES

ROOM = 2.0  # times the work that the candidates were sized to. Their estimates are the most that they take


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    plan: Plan  # with the comparison's folds
    work: float = math.inf  # roughly the most that it should take
    is_first: bool = True  # or else it is tried only if the first of its kind does well
    is_sure: bool = False  # it is tried even if that one does badly

    @property
    def kind(self) -> tuple[str, str | None]:
        return self.plan.spec.model, self.plan.spec.encoder

    @property
    def key(self) -> str:
        """The same on any worker. Its number is not, where one lacks a library or has less memory."""
        return sha256(f"{self.name} {self.plan.spec.model_dump_json()}".encode()).hexdigest()[:16]


class Comparison(NamedTuple):
    base: Plan  # the rows, and which of them are held out
    candidates: list[Candidate]
    metric: Metric
    blends: bool = False
    budget: float = math.inf  # the work that the candidates were sized to
    too_costly: Sequence[str] = ()  # the names of others, which that left no room for
    refused: Sequence[tuple[str, Spec, str]] = ()  # for each that cannot be planned: its name, spec and why

    @property
    def class_weights(self) -> np.ndarray | None:
        """Those by which rows count when candidates are judged: the ones that all answer by, if any."""
        specs = [candidate.plan.spec for candidate in self.candidates]
        are_shared = all(spec.class_weight == specs[0].class_weight and not spec.calibrate for spec in specs)
        return self.base.examples.class_weights if are_shared else None

    def screened(self) -> "Comparison":
        """All candidates treat outliers as the one that minds them most, and have the same warnings."""
        keenest = max(
            [self.base, *(each.plan for each in self.candidates)],
            key=lambda plan: (
                not plan.model_type.raw_columns,
                outlier_action(plan.spec, plan.settings) != "auto",
            ),
        )
        base = screened(self.base._replace(spec=keenest.spec, settings=keenest.settings))
        dropped = np.flatnonzero(self.base.examples.row_weights != base.examples.row_weights)

        def alike(plan: Plan) -> Plan:
            spec = plan.spec.model_copy(update={"outliers": base.spec.outliers})
            fences = None if plan.model_type.raw_columns else base.fences  # trees have no use for them
            plan = plan._replace(spec=spec, warnings=base.warnings, fences=fences)
            return plan._replace(examples=plan.examples.without(dropped)) if len(dropped) else plan

        return self._replace(
            base=base, candidates=[replace(each, plan=alike(each.plan)) for each in self.candidates]
        )


class Planner:
    """Makes candidates' plans from the base's, and works out only once what they have in common."""

    def __init__(self, base: Plan) -> None:
        self._base = base
        self._sizes: dict[str, Size] = {}
        self._examples = {repr(roles(base.spec)): (base.examples, base.held_dataset)}

    def plan(self, spec: Spec) -> Plan:
        base, own_roles = self._base, roles(spec)
        if repr(own_roles) not in self._examples:
            examples = select(base.dataset, own_roles, base.job.limits)
            if examples.classes != base.examples.classes:
                raise Unsupported("class_weight gives a class no weight, where another candidate's does not.")
            held = base.held_dataset and (
                base.held_dataset[0],
                examples.alike(base.held_dataset[0], own_roles),
            )
            self._examples[repr(own_roles)] = base.found.applied(examples), held
        examples, held_dataset = self._examples[repr(own_roles)]
        plan = first_plan(spec, base.dataset, examples, base.found, base.job)
        plan = plan._replace(folds=base.folds, held_dataset=held_dataset, validation=base.validation)
        return checked_for_memory(plan, self.size(plan))

    def size(self, plan: Plan) -> Size:
        if (key := plan.encoding) not in self._sizes:
            self._sizes[key] = plan.size()
        return self._sizes[key]


def with_own_metric(spec: Spec) -> Spec:
    """A family that chooses nothing by held-out rows would refuse a metric."""
    if not spec.validation or "validation.metric" in FAMILIES[spec.model].fields:
        return spec
    return spec.model_copy(update={"validation": spec.validation.model_copy(update={"metric": "risk"})})
