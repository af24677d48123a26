"""The candidates of `auto`: those of the portfolio that its budget has room for, and their order.

Nothing here is timed, so every worker makes the same choice, however busy it is.
"""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.schemas.spec import Spec, Text
from riskmin.service.training.comparing import encoders, portfolio
from riskmin.service.training.comparing.comparison import (
    ROOM,
    Candidate,
    Comparison,
    Planner,
    with_own_metric,
)
from riskmin.service.training.comparing.portfolio import Fields, Proposal, Traits
from riskmin.service.training.dependence.splitting import FOLDS, folds_of
from riskmin.service.training.planning.plan import Plan, TrainingJob, make_plan
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.families.registry import DEFAULT, FAMILIES

# With no deadline, the budget is this much work for up to so many rows, and more for more.
_BUDGET, _ROWS, _GROWTH = 20 * PACE, 10_000, 0.72
_ORDINARY_ROWS = 35_000  # for an ordinary table, it is the same for up to so many
_BY_SPARSE_SCORE = 5000.0  # by entry and class: wide data is budgeted by those, and not by its rows
_USABLE = 0.8  # of max_seconds
_MOST_FOLDS = 10


def comparison(job: TrainingJob, dataset: Dataset) -> Comparison:
    base = _with_more_folds(make_plan(job, dataset, is_base=True))
    planner, options, most = Planner(base), base.settings.options, _USABLE * job.spec.max_seconds * PACE
    tried, costly_encoders, left_out = encoders.chosen(base, _by_rows(base.dataset.rows), most)
    kinds = product((name for name in FAMILIES if name in (options.families or FAMILIES)), tried)
    # Where an encoder leads, it takes only the default model to show how far behind the pixels are.
    skips_pixels = tried[0] and not options.families
    plans = {kind: _plain(base, *kind) for kind in kinds if not skips_pixels or kind[1] or kind[0] == DEFAULT}
    sizes = {kind: partial(_size, plan, planner) for kind, plan in plans.items()}
    traits = {kind: portfolio.traits_of(plan, sizes[kind]({})) for kind, plan in plans.items()}
    budget = min(most, max(_usual_budget(sizes[kind]({}), traits[kind]) for kind in plans))

    offered, missing = [], []
    for name, encoder in plans:
        own = portfolio.proposals(
            name, sizes[name, encoder], traits[name, encoder], budget, bool(options.families)
        )
        if encoder:
            own = [each._replace(name=f"{each.name}, on {encoder}", encoder=encoder) for each in own]
        if own and (advice := FAMILIES[name].missing_library()):
            missing.append(advice)
        else:
            offered += own
    if not offered:
        raise Unsupported(" ".join(missing))
    offered.sort(key=lambda each: (not each.is_first, tried.index(each.encoder), each.work))
    kept = _affordable(offered, budget, most, bool(options.families))

    candidates, refused, paid = [], [], dict[str | None, float]()
    for each in kept:
        spec, size = _spec(job.spec, each), sizes[each.kind](each.fields)
        try:
            # An encoder's work falls to the first candidate that uses it.
            work = each.work + size.fits * size.encoding_work + size.encoder_work * (each.encoder not in paid)
            candidates.append(Candidate(each.name, planner.plan(spec), work, each.is_first, each.is_sure))
            paid[each.encoder] = size.encoder_work
        except Unsupported as error:  # too large for the memory
            refused.append((each.name, spec, str(error)))
    if not candidates:
        raise Unsupported(min(refused, key=lambda each: each[1].model != DEFAULT)[-1])
    left_out += [
        Notice("family_left_out", f"A family was not tried: {each}") for each in dict.fromkeys(missing)
    ]
    base = base._replace(warnings=tuple(left_out))
    too_costly = [each.name for each in offered if each not in kept] + costly_encoders
    budget += sum(paid.values()) / ROOM
    return Comparison(base, candidates, base.settings.metric, options.blend, budget, too_costly, refused)


def _with_more_folds(base: Plan) -> Plan:
    """With few texts of each class, a model that lacks a fifth of them is much worse than the final one."""
    asked, used, examples = base.spec.validation, base.validation, base.examples
    is_open = used and used.folds and not (asked and asked.folds) and examples.split.is_shuffle
    if not (used and is_open and {each.type for each in base.columns} == {"text"}) or base.settings.tags:
        return base
    counts = np.bincount(examples.strata, examples.cases)
    if counts.mean() > 2 * _MOST_FOLDS or counts.min() <= FOLDS:
        return base
    more = used.model_copy(update={"folds": min(int(counts.min()), _MOST_FOLDS)})
    folds = folds_of(base.spec.model_copy(update={"validation": more}), base.dataset, examples, base.found)
    return base._replace(folds=folds, validation=folds.validation)


def _plain(base: Plan, family: str, encoder: str | None) -> Plan:
    """Only to be sized: as that family takes the features."""
    own = FAMILIES[family]
    settings = own.settings(vars(base.settings) | {"options": own.Options and own.Options()})
    return base._replace(spec=base.spec.model_copy(update={"encoder": encoder}), settings=settings)


def _size(plain: Plan, planner: Planner, fields: Fields) -> Size:
    """Of the features of a candidate that has these fields, with its fits."""
    text = _text(plain.spec, fields)
    plan = plain._replace(spec=plain.spec.model_copy(update={"text": text}))
    size = planner.size(plan)
    if plan.examples.split.copies is not None:
        size = size.of_share(float(np.mean(plan.examples.cases > 0)))._replace(encoder_work=size.encoder_work)
    has_ngrams = plan.preparation.text is not None and any(each.type == "text" for each in plan.columns)
    has_gaps = plan.dataset.kind != "table" and size.entries < size.rows * size.width
    return size._replace(fits=1 + len(plan.held), is_sparse=has_ngrams or has_gaps)


def _text(asked: Spec, fields: Fields) -> Text | None:
    return asked.text or (Text(**fields["text"]) if "text" in fields else None)


def _by_rows(rows: int) -> float:
    return _BUDGET * max(rows / _ROWS, 1.0) ** _GROWTH


def _usual_budget(size: Size, traits: Traits) -> float:
    by_rows = _by_rows(size.rows)
    if traits["ordinary"]:
        return _BUDGET * max(size.rows / _ORDINARY_ROWS, 1.0)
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
    dropped = {each.kind for each in too_slow if each.is_first}
    kept = [each for each in offered if each not in too_slow and each.kind not in dropped]
    # A family that the spec names is tried however slow it is, as far as the deadline allows.
    kept += [each for each in too_slow if each.is_first and are_named]
    return kept or offered[:1]


def _spec(asked: Spec, proposal: Proposal) -> Spec:
    """What the user said of the columns holds for every candidate that it means something for."""
    family = FAMILIES[proposal.family]
    calibrates = asked.calibrate or asked.class_weight is None  # calibration would undo the class weights
    own: dict[str, Any] = {"model": family.name, asked.model: None, "calibrate": calibrates}
    own |= {"encoder": proposal.encoder, "text": _text(asked, proposal.fields)}
    if family.raw_columns or asked.scale != "auto":
        own["scale"] = "auto" if family.raw_columns else asked.scale
    if asked.image:
        own["missing"] = asked.missing
    if asked.validation and asked.validation.metric == "log_loss":  # which is what these minimise anyway
        own["validation"] = asked.validation.model_dump() | {"metric": "risk"}
    return with_own_metric(Spec.model_validate(asked.model_dump() | proposal.fields | own))
