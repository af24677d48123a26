"""Noticing a table whose weights count cases, where the spec does not say so."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from service.data.dataset import TableDataset
from service.data.examples import feature_columns
from service.data.messages import show
from service.training.plan import Plan
from service.training.translation import roles
from solvers.core.results import Notice

_COUNT_NAME = re.compile(r"(?i)(^|[\W_])(n|counts?|freq|frequency|cases)($|[\W_])")


def warnings(plan: Plan) -> Iterator[Notice]:
    spec, table = plan.spec, plan.dataset
    if spec.weight is None or spec.weight_counts or not isinstance(table, TableDataset):
        return
    weights = table.numbers(spec.weight)
    if (
        weights.max() > 1
        and not (weights % 1).any()
        and (_COUNT_NAME.search(spec.weight) or _is_tally(plan, table))
    ):
        yield Notice(
            "weights_look_like_counts",
            f"Column {show(spec.weight)} seems to count cases. If it does, set weight_counts to true. "
            "Otherwise validation and a forest's samples keep each row whole, which misleads here.",
        )


def _is_tally(plan: Plan, table: TableDataset) -> bool:
    """Whether equal features come again with other labels, and never with the same."""
    columns = [
        pa.array(table.numbers(each.name), from_pandas=True)
        if each.type == "number"
        else table.text(each.name)
        for each in feature_columns(table, roles(plan.spec))
    ]
    names = [str(at) for at in range(len(columns))]
    rows = pa.table([*columns, plan.examples.labels], [*names, "label"])
    labels = rows.group_by(names).aggregate([("label", "count_distinct")])["label_count_distinct"]
    return len(labels) < table.rows == np.sum(labels.to_numpy())
