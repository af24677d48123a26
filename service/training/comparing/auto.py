"""The candidates of `auto`: those of the portfolio that its budget has room for, and their order.

Nothing here is timed, so every worker makes the same choice, however busy it is.
"""

from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.comparing import portfolio
from riskmin.service.training.comparing.comparison import Candidate, Comparison, Planner, with_own_metric
from riskmin.service.training.comparing.portfolio import Proposal, Traits
from riskmin.service.training.planning.plan import Plan, TrainingJob, make_plan
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.families.registry import DEFAULT, FAMILIES

# With no deadline, the budget is this much work for up to so many rows, and more for more.
_BUDGET, _ROWS, _GROWTH = 20 * PACE, 10_000, 0.72
_BY_SPARSE_SCORE = 5000.0  # by entry and class: wide data is budgeted by those, and not by its rows
_USABLE = 0.8  # of max_seconds


def comparison(job: TrainingJob, dataset: Dataset) -> Comparison:
    base = make_plan(job, dataset, is_base=True)
    planner, options, most = Planner(base), base.settings.options, _USABLE * job.spec.max_seconds * PACE
    sizes = {name: _size(name, base, planner) for name in FAMILIES if name in (options.families or FAMILIES)}
    traits = {name: portfolio.traits_of(base, size) for name, size in sizes.items()}
    budget = min(most, max(_usual_budget(sizes[name], traits[name]) for name in sizes))

    offered, missing = [], []
    for name, size in sizes.items():
        own = portfolio.proposals(name, size, traits[name], budget, bool(options.families))
        if own and (advice := FAMILIES[name].missing_library()):
            missing.append(advice)
        else:
            offered += own
    if not offered:
        raise Unsupported(" ".join(missing))
    offered.sort(key=lambda each: (not each.is_first, each.work))
    kept = _affordable(offered, budget, most, bool(options.families))

    candidates, refused = [], []
    for each in kept:
        spec, size = _spec(job.spec, each), sizes[each.family]
        try:
            work = each.work + size.fits * size.encoding_work
            candidates.append(Candidate(each.name, planner.plan(spec), work, each.is_first))
        except Unsupported as error:  # too large for the memory
            refused.append((each.name, spec, str(error)))
    if not candidates:
        raise Unsupported(refused[0][-1])
    left_out = [Notice("family_left_out", f"A family was not tried: {advice}") for advice in missing]
    base = base._replace(warnings=tuple(left_out))
    too_costly = [each.name for each in offered if each not in kept]
    return Comparison(base, candidates, base.settings.metric, options.blend, budget, too_costly, refused)


def _size(family: str, base: Plan, planner: Planner) -> Size:
    """Of the features as that family takes them, with the fits of one candidate."""
    own = FAMILIES[family]
    settings = own.settings(vars(base.settings) | {"options": own.Options and own.Options()})
    size = planner.size(base._replace(settings=settings))
    if base.examples.split.copies is not None:
        size = size.of_share(float(np.mean(base.examples.cases > 0)))
    has_text = any(column.type == "text" for column in base.columns)
    has_gaps = base.dataset.kind != "table" and size.entries < size.rows * size.width
    return size._replace(fits=1 + len(base.held), is_sparse=has_text or has_gaps)


def _usual_budget(size: Size, traits: Traits) -> float:
    by_rows = _BUDGET * max(size.rows / _ROWS, 1.0) ** _GROWTH
    if traits["image"]:
        return 4 * by_rows
    return max(by_rows, _BY_SPARSE_SCORE * size.entries * size.classes * size.is_sparse)


def _affordable(offered: list[Proposal], budget: float, most: float, are_named: bool) -> list[Proposal]:
    """At least one. The default model is what all are measured against, so only a deadline rules it out."""
    too_slow = [
        each
        for each in offered
        if each.work > each.worth * (most if each.is_first and each.family == DEFAULT else budget)
    ]
    dropped = {each.family for each in too_slow if each.is_first}
    kept = [each for each in offered if each not in too_slow and each.family not in dropped]
    # A family that the spec names is tried however slow it is, as far as the deadline allows.
    kept += [each for each in too_slow if each.is_first and are_named]
    return kept or offered[:1]


def _spec(asked: Spec, proposal: Proposal) -> Spec:
    """What the user said of the columns holds for every candidate that it means something for."""
    family = FAMILIES[proposal.family]
    calibrates = asked.calibrate or asked.class_weight is None  # calibration would undo the class weights
    own: dict[str, Any] = {"model": family.name, asked.model: None, "calibrate": calibrates}
    if family.raw_columns or asked.scale != "auto":
        own["scale"] = "auto" if family.raw_columns else asked.scale
    if asked.image:
        own["missing"] = asked.missing
    if asked.validation and asked.validation.metric == "log_loss":  # which is what these minimise anyway
        own["validation"] = asked.validation.model_dump() | {"metric": "risk"}
    return with_own_metric(Spec.model_validate(asked.model_dump() | proposal.fields | own))
