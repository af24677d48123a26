"""From a job's rows to their `Findings`: identifiers first, then copies, a group and an order in time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from riskmin.service.data.datasets import identifiers
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.roles import Roles, feature_columns, other_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features import copies, fingerprints
from riskmin.service.data.messages import show
from riskmin.service.schemas.spec import Spec
from riskmin.service.targets.examples import Examples
from riskmin.service.training.dependence import groups, order
from riskmin.service.training.dependence.probe import Probe, whole_units
from riskmin.service.training.dependence.splitting import Findings, folds_of
from riskmin.solvers.core.model import HasCoefficients
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Cache

CacheFor = Callable[[Features], Cache]  # gives a place to keep what is derived from a dataset's own values

_WORTH_KEEPING = 2**22  # entries of a matrix, whose fingerprints are then kept for its later jobs


def examine(
    spec: Spec,
    dataset: Dataset,
    examples: Examples,
    roles: Roles,
    asked: Findings,
    holds_out: bool,
    cache_for: CacheFor,
) -> Findings:
    """Unless the job `holds_out` rows or draws some, only what changes its features is looked for."""
    search, known = _Search(spec, dataset, examples, roles, asked), None
    if isinstance(dataset, MatrixDataset) and (values := dataset.values).size >= _WORTH_KEEPING:
        known = cache_for(values)("fingerprints", lambda: {"rows": fingerprints.of_matrix(values)})["rows"]
    if isinstance(dataset, TableDataset):
        dataset.code_categories(feature_columns(dataset, roles))
    search.find_copies(known)
    is_shuffled = bool(spec.validation and spec.validation.split == "rows")
    is_open = asked.split.is_shuffle and not is_shuffled
    if isinstance(dataset, TableDataset) and not (spec.image or MODEL_TYPES[spec.model].needs_image):
        search.leave_out_identifiers(dataset)
        if is_open:
            search.find_group(dataset)
    if not is_shuffled:
        search.keep_copies_together(merges=holds_out)
    if holds_out:
        in_order = search.find_order() if is_open else None
        if search.reasons:
            search.measure_shuffle(in_order)
    return replace(search.found, reason=" ".join(search.reasons) or search.found.reason)


class _Search:
    """Each step adds to what was `found`, which begins as what the spec says."""

    def __init__(
        self, spec: Spec, dataset: Dataset, examples: Examples, roles: Roles, found: Findings
    ) -> None:
        self._spec, self._dataset, self._examples, self._asked_roles = spec, dataset, examples, roles
        self._labels, self._present, self.found = examples.strata, np.flatnonzero(examples.cases), found
        self.reasons: list[str] = []

    @property
    def _roles(self) -> Roles:
        return replace(self._asked_roles, left_out=tuple(self.found.left_out))

    @property
    def _columns(self) -> list[Column]:
        return feature_columns(self._dataset, self._roles) if isinstance(self._dataset, TableDataset) else []

    @property
    def _distinct(self) -> np.ndarray:
        """The present rows that are no copies."""
        present, originals = self._present, self.found.originals
        return present if originals is None else present[originals[present] == present]

    def find_copies(self, known: np.ndarray | None) -> None:
        self._rows = rows = copies.HashedRows.of(self._dataset, self._columns, known)
        # A table of counts has equal rows by design: one for each label.
        originals = None if self._roles.weight_counts else copies.find(rows, self._labels, self._present)
        self.found = replace(self.found, fingerprints=(self._columns, rows.fingerprints), originals=originals)

    def _leave_out(self, reasons: dict[str, str]) -> None:
        """Unless nothing else would be left."""
        before, earlier = self._columns, self.found
        self.found = replace(earlier, left_out=earlier.left_out | reasons)
        if not (kept := set(self._columns)):
            self.found = earlier
        elif gone := [column for column in before if column not in kept]:
            self.find_copies(self._rows.fingerprints - copies.HashedRows.of(self._dataset, gone).fingerprints)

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
            "It has another value in each row, as an identifier does. You can ask to keep it (`use`). If it "
            "holds short texts, change its type to text (`types`)."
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
                {name: "It names the groups, and new rows will be of others. You can ask to keep it (`use`)."}
            )

    def keep_copies_together(self, merges: bool) -> None:
        if (originals := self.found.originals) is None:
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

    def find_order(self) -> order.Order | None:
        found = self.found
        units = found.split.units if found.group else None
        if not (own := order.find(self._dataset, self._roles, self._labels, self._distinct, units)):
            return None
        name = own.column and own.column.name
        for times in (own.times, order.with_late_classes_early(own.times, self._labels, self._present)):
            split = replace(found.split, times=times)
            timed = replace(found, split=split, by=found.by if found.group else "time", time=name)
            if folds_of(self._spec, self._dataset, timed.applied(self._examples), timed).held:
                break
        else:
            self.found = replace(
                found, reason="Errors run in streaks, but too few rows can be held out in time."
            )
            return None
        self.found = timed
        where = f"column {show(name)}" if name else "the file"
        self.reasons.append(
            f"In the order of {where}, errors run in streaks. Later rows were held out, and judged by a "
            "model of earlier ones."
        )
        return own

    def measure_shuffle(self, in_order: order.Order | None) -> None:
        """With a linear model in place of the usual one, where the job's own is."""
        found, split = self.found, self.found.split
        if in_order and split.units is None:
            probe, rows = in_order.probe, in_order.rows
        else:
            assert split.units is not None
            rows = whole_units(split.units, self._present)
            if not (made := Probe.of(self._dataset, self._roles, self._labels, rows)):
                return
            probe = made
        is_linear = (
            issubclass(MODEL_TYPES[self._spec.model].model_class(), HasCoefficients) and not self._spec.search
        )
        sees_units = bool(found.group) and found.group not in (self._spec.ignore or ())
        if (figures := probe.both_ways(split[rows], is_linear, sees_units)) and figures.apart:
            self.found = replace(found, flattery=min(figures.shuffled / figures.apart, 1.0))
