"""From a plan to its `Findings`: identifiers first, then copies, a group and an order in time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from riskmin.service.data.datasets import identifiers
from riskmin.service.data.datasets.examples import Roles, feature_columns, other_columns
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features import copies, fingerprints
from riskmin.service.data.messages import show
from riskmin.service.training.dependence import groups, order
from riskmin.service.training.dependence.probe import Probe, whole_units
from riskmin.service.training.plan import Plan
from riskmin.service.training.splitting import Findings, folds_of
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Cache

_WORTH_KEEPING = 2**22  # entries of a matrix, whose fingerprints are then kept for its later jobs


def examine(plan: Plan, holds_out: bool, cache_for: Callable[[Features], Cache]) -> Findings:
    """Unless the job `holds_out` rows or draws some, only what changes its features is looked for."""
    search = _Search(plan, cache_for)
    if isinstance(plan.dataset, TableDataset) and not plan.settings.image:
        search.leave_out_identifiers(plan.dataset)
        if search.is_open:
            search.find_group(plan.dataset)
    search.keep_copies_together(merges=holds_out)
    if holds_out and search.is_open:
        search.find_order()
    if holds_out and search.reasons:
        search.measure_shuffle()
    return replace(search.found, reason=" ".join(search.reasons) or search.found.reason)


class _Search:
    """Each step adds to what was `found`, which begins as what the spec says."""

    def __init__(self, plan: Plan, cache_for: Callable[[Features], Cache]) -> None:
        self._plan, self._labels, self.found = plan, plan.examples.strata, plan.found
        self._present = np.flatnonzero(plan.examples.cases)
        self.reasons: list[str] = []
        is_shuffled = bool(plan.spec.validation and plan.spec.validation.split == "rows")
        self.is_open = self.found.split.is_shuffle and not is_shuffled
        self._is_shuffled = is_shuffled
        self._probed: order.Order | None = None

        dataset, known = plan.dataset, None
        if isinstance(dataset, MatrixDataset) and dataset.values.size >= _WORTH_KEEPING:
            values = dataset.values
            known = cache_for(values)("fingerprints", lambda: {"rows": fingerprints.of_matrix(values)})[
                "rows"
            ]
        self._find_copies(known)

    @property
    def _roles(self) -> Roles:
        return self._plan._replace(found=self.found).roles

    @property
    def _columns(self) -> list[Column]:
        dataset = self._plan.dataset
        return feature_columns(dataset, self._roles) if isinstance(dataset, TableDataset) else []

    @property
    def _distinct(self) -> np.ndarray:
        """The present rows that are no copies."""
        present, originals = self._present, self.found.originals
        return present if originals is None else present[originals[present] == present]

    def _find_copies(self, known: np.ndarray | None = None) -> None:
        self._rows = rows = copies.Rows.of(self._plan.dataset, self._columns, known)
        # A table of counts has equal rows by design: one for each label.
        originals = None if self._plan.roles.weight_counts else copies.find(rows, self._labels, self._present)
        self.found = replace(self.found, fingerprints=(self._columns, rows.fingerprints), originals=originals)

    def _leave_out(self, reasons: dict[str, str]) -> None:
        """Unless nothing else would be left."""
        before, earlier = self._columns, self.found
        self.found = replace(earlier, left_out=earlier.left_out | reasons)
        if not (kept := set(self._columns)):
            self.found = earlier
        elif gone := [column for column in before if column not in kept]:
            self._find_copies(self._rows.fingerprints - copies.Rows.of(self._plan.dataset, gone).fingerprints)

    def leave_out_identifiers(self, table: TableDataset) -> None:
        rows = None if len(self._distinct) == table.rows else self._distinct

        def is_identifier(column: Column) -> bool:
            if column.type == "number":
                return identifiers.of_numbers(column.name, table.numbers(column.name, rows))
            if column.type != "category":
                return False
            cells, places = table.coded(column.name)
            sizes = np.bincount(places if rows is None else places[rows], minlength=len(cells))
            known = sizes[[cell is not None for cell in cells]]
            return identifiers.of_levels(column.name, int(np.count_nonzero(known)), known.sum(), sizes.sum())

        columns = other_columns(table, self._roles)
        reason = (
            "It has another value in each row, as an identifier does. To keep it, name it in `use`. If it "
            "holds short texts, upload with `types` that make it text."
        )
        self._leave_out({column.name: reason for column in columns if is_identifier(column)})

    def find_group(self, table: TableDataset) -> None:
        if not (group := groups.find(table, self._roles, self._labels, self._distinct)):
            return
        split, name = Split(group.units), group.column.name
        self.found = replace(self.found, split=split, by="group", group=name)
        self.reasons.append(
            f"Column {show(name)} {group.sign}, and its {group.size} values repeat in {len(self._present)} "
            "rows. Rows with one value were held out together, so the figures are for new values."
        )
        # A measurement that happens to tell people apart is still a measurement.
        if not groups.is_measurement(table, group.column):
            self._leave_out(
                {name: "It names the groups, and new rows will be of others. To keep it, name it in `use`."}
            )

    def keep_copies_together(self, merges: bool) -> None:
        if (originals := self.found.originals) is None or self._is_shuffled:
            return
        count, found = len(originals), self.found
        units = originals
        if found.split.units is not None:
            links = np.arange(count).repeat(2), np.c_[originals, count + found.split.units].ravel()
            size = count + int(found.split.units.max()) + 1
            graph = sparse.coo_array((np.ones(2 * count), links), (size, size))
            units = connected_components(graph, directed=False)[1][:count]
        self.found = replace(
            found,
            split=replace(found.split, units=units),
            by="copies" if found.by == "rows" else found.by,
            merges=merges,
        )
        repeats = np.count_nonzero(originals != np.arange(count))
        self.reasons.append(
            f"{repeats} of the {len(self._present)} rows are copies of others, which is more than chance "
            "gives. Each was held out with its original."
        )

    def find_order(self) -> None:
        found, plan = self.found, self._plan
        units = found.split.units if found.group else None
        if not (own := order.find(plan.dataset, self._roles, self._labels, self._distinct, units)):
            return
        name = own.column and own.column.name
        for times in (own.times, order.with_late_classes_early(own.times, self._labels, self._present)):
            split = replace(found.split, times=times)
            timed = replace(found, split=split, by=found.by if found.group else "time", time=name)
            if folds_of(plan.spec, plan.dataset, timed.applied(plan.examples), timed).held:
                break
        else:
            self.found = replace(
                found, reason="Errors run in streaks, but too few rows can be held out in time."
            )
            return
        self.found, self._probed = timed, own
        where = f"column {show(name)}" if name else "the file"
        self.reasons.append(
            f"In the order of {where}, errors run in streaks. Later rows were held out, and judged by a "
            "model of earlier ones."
        )

    def measure_shuffle(self) -> None:
        """With a linear model in place of the usual one, where the job's own is."""
        plan, found, split = self._plan, self.found, self.found.split
        if self._probed and split.units is None:
            probe, rows = self._probed.probe, self._probed.rows
        else:
            assert split.units is not None
            rows = whole_units(split.units, self._present)
            if not (made := Probe.of(plan.dataset, self._roles, self._labels, rows)):
                return
            probe = made
        is_linear = (
            issubclass(MODEL_TYPES[plan.spec.model].model_class(), HasCoefficients) and not plan.spec.search
        )
        sees_units = bool(found.group) and found.group not in (plan.spec.ignore or ())
        if (figures := probe.both_ways(split[rows], is_linear, sees_units)) and figures.apart:
            self.found = replace(found, flattery=min(figures.shuffled / figures.apart, 1.0))
