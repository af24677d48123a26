"""From a spec's `validation`, and what was found in its data, to the rows that are held out."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.datasets.units import times_of, units_of
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.models import SplitBy
from riskmin.service.schemas.spec import Spec, Validation
from riskmin.service.targets.examples import Examples
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.split import SHUFFLE, Held, Reserve, Split

FOLDS, FRACTION = 5, 0.2
# Beyond either, one holdout is enough, and five would cost too much.
_LARGE_ROWS, _LARGE_BYTES = 20_000, 40_000_000


@dataclass(frozen=True, eq=False)
class Findings:
    """How a job's rows depend on each other, and which of its columns are no features."""

    split: Split = SHUFFLE
    by: SplitBy = "rows"
    reason: str = "No copies, groups or order in time were found, so the rows were shuffled."
    group: str | None = None  # columns, like the next
    time: str | None = None
    flattery: float | None = None  # the share of a quick model's errors that a plain shuffle shows
    left_out: dict[str, str] = field(default_factory=dict)  # each with its reason
    originals: np.ndarray | None = None  # by row, if some are copies: the first that it is equal to
    merges: bool = False  # whether those are trained as one row
    fingerprints: tuple[list[Column], np.ndarray] | None = None  # of the rows, by those columns
    aside: Reserve | None = None  # for a guarantee. To all else in the job, those cases are absent

    def applied(self, examples: Examples) -> Examples:
        examples = replace(examples.with_only(self.aside.left) if self.aside else examples, split=self.split)
        return examples if self.originals is None or not self.merges else examples.merged(self.originals)

    def shown(self, has_other_dataset: bool, error_rate: float) -> dict[str, Any]:
        """As `Model.split`."""
        if has_other_dataset:
            return {"by": "dataset", "reason": "You named a dataset to judge the model by."}
        own = {"by": self.by, "column": self.group or self.time, "reason": self.reason}
        if self.flattery is None:
            return own
        shuffled = self.flattery * error_rate
        claim = f"A plain shuffle would have claimed about {shuffled:.1%} of errors, going by a quick model."
        return own | {"reason": f"{self.reason} {claim}", "shuffled_error_rate": shuffled}


class DealtFolds(NamedTuple):
    held: list[Held]
    warnings: list[Notice]
    validation: Validation  # with what the spec left open filled in


def as_asked(spec: Spec, dataset: Dataset) -> Findings:
    """What the spec and the dataset themselves say."""
    reason = "It comes with a log's rows, and was no input of the live model. You can ask to keep it (`use`)."
    set_aside = dataset.set_aside if isinstance(dataset, TableDataset) else []
    return replace(_split_as_asked(spec, dataset), left_out=dict.fromkeys(set_aside, reason))


def _split_as_asked(spec: Spec, dataset: Dataset) -> Findings:
    asked = spec.validation or Validation.model_validate({})
    if asked.split == "rows":
        return Findings(reason="You asked for a plain shuffle.")
    if asked.group is None and asked.time is None:
        return Findings()
    units = times = None
    if asked.group is not None:
        units = units_of(*_named(dataset, asked.group, "group"))
    if asked.time is not None:
        times = times_of(*_named(dataset, asked.time, "time"))
    said = {
        "Rows with one value of {} were held out together": asked.group,
        "The latest by {} were held out": asked.time,
    }
    reason = " ".join(
        f"{text.format(show(name))}, as you asked." for text, name in said.items() if name is not None
    )
    return Findings(
        Split(units, times), "time" if units is None else "group", reason, asked.group, asked.time
    )


def _named(dataset: Dataset, name: str, role: str) -> tuple[TableDataset, Column]:
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("unknown_column", f"validation.{role}: a matrix has no named columns.")
    column = dataset.column(name, f"validation.{role}")
    if role == "time" and column.type not in ("number", "date"):
        raise InvalidInput(
            "bad_validation",
            f"validation.time: column {show(name)} must hold dates or numbers, and is a {column.type}.",
        )
    if column.missing:
        raise InvalidInput(
            "bad_validation", f"validation.{role}: {column.missing} rows have no {show(name)}."
        )
    return dataset, column


def folds_of(spec: Spec, dataset: Dataset, examples: Examples, found: Findings) -> DealtFolds:
    """There may be none, unless the spec asks for them."""
    asked, split, cases = spec.validation or Validation.model_validate({}), examples.split, examples.cases
    validation = asked
    if not (asked.folds or asked.fraction):
        rows = int(cases.sum())
        is_large = rows > _LARGE_ROWS or dataset.float_bytes * (rows / dataset.rows) > _LARGE_BYTES
        validation = asked.model_copy(
            update={"fraction": FRACTION} if is_large or asked.time else {"folds": FOLDS}
        )
    held, rare = split.folds(
        examples.labels, cases, validation.folds, validation.fraction or 0.0, np.random.default_rng(spec.seed)
    )
    if examples.labels.ndim == 2 and split.times is None:
        rare = np.flatnonzero(cases @ examples.labels < (validation.folds or 2))
    labels = show_all([examples.classes[code] for code in rare])
    if split.times is not None:
        if asked.time is not None and not held:
            raise InvalidInput(
                "bad_validation", f"validation.time: {_why_not_in_time(examples, validation, labels)}"
            )
        warning = (
            f"The earliest rows lack the label {labels}, so only the last {len(held)} of the folds are used."
        )
    else:
        units = int(cases.sum()) if split.units is None else len(np.unique(split.units))
        advice = ""
        if split.units is not None and asked.group is None:
            advice = f' {found.reason} You can ask for a plain shuffle (`validation.split` "rows").'
        if (asked.folds or 0) > units:
            noun = "rows" if split.units is None else "groups"
            raise InvalidInput(
                "bad_validation",
                f"validation.folds is {asked.folds}, and there are only {units} {noun}.{advice}",
            )
        if spec.validation and not held:
            raise InvalidInput(
                "bad_validation", f"validation: there are too few rows or groups to hold any out.{advice}"
            )
        if validation.folds and validation.folds > units:  # the default, which could not be asked for
            validation = validation.model_copy(update={"folds": units})
        warning = (
            f"Too few rows or groups have the label {labels} to hold some out every time, so validation says "
            "little about them."
        )
    return DealtFolds(held, [Notice("rare_class", warning)] if len(rare) else [], validation)


def _why_not_in_time(examples: Examples, validation: Validation, late: str) -> str:
    assert examples.split.times is not None
    if (moments := len(np.unique(examples.split.times[examples.cases > 0]))) <= (validation.folds or 1):
        return f"there are only {moments} different times, which is too few."
    if validation.group is not None:
        return "too few groups are left on one side of the cut in time. Leave out the group or time column."
    advice = "Hold out a smaller share (`validation.fraction`)."
    return f"no row before the held-out ones has the label {late}. {advice}"
