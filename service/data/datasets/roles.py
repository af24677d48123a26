"""Which of a dataset's columns a spec takes for its target, its weights and its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput


@dataclass(frozen=True)
class Roles:
    target: str | None = None
    ignore: Sequence[str] | None = None
    weight: str | None = None
    class_weight: str | Mapping[str, float] | None = None
    group: str | None = None
    weight_counts: bool = False
    time: str | None = None
    left_out: Sequence[str] = ()  # by riskmin itself
    use: Sequence[str] = ()  # features, even if they are the group, the time or left out

    def without(self, column: str) -> "Roles":
        return replace(self, ignore=(*(self.ignore or ()), column))


def counts_in(dataset: Dataset, column: str | None) -> np.ndarray:
    """How many cases each row stands for. Without such a column, one."""
    counts = weights_in(dataset, column)
    if len(wrong := np.flatnonzero(counts % 1)):
        raise InvalidInput(
            "bad_weight",
            f"{dataset.place(wrong[0])}: {show(column)} is {counts[wrong[0]]:g}, and with "
            "weight_counts it must be a whole number.",
        )
    if not 0 < counts.sum() < 2**53:
        raise InvalidInput(
            "bad_weight", f"The counts {show(column)} must sum to at least 1, and to under 2^53."
        )
    return counts.astype(np.int64)


def feature_columns(dataset: TableDataset, roles: Roles) -> list[Column]:
    def named(*names: str | None) -> set[Column | None]:
        return {dataset.find(name) for name in names if name is not None}

    taken = (named(roles.group, roles.time, *roles.left_out) - named(*roles.use)) | named(*roles.ignore or ())
    return [column for column in other_columns(dataset, roles) if column not in taken]


def other_columns(dataset: TableDataset, roles: Roles) -> list[Column]:
    """Than the target and the weights."""
    taken = {dataset.find(name) for name in (roles.target, roles.weight) if name is not None}
    return [column for column in dataset.columns if column not in taken]


def check_roles(dataset: Dataset, roles: Roles) -> None:
    if isinstance(dataset, MatrixDataset):
        for role in ("target", "ignore", "use", "weight"):
            if getattr(roles, role):
                raise InvalidInput(
                    "unknown_column",
                    f"{role}: a matrix has no named columns and carries its own labels. Leave `{role}` out.",
                )
        return
    for name in roles.ignore or ():
        dataset.column(name, "ignore")
    for name in roles.use:
        if dataset.column(name, "use") not in feature_columns(dataset, roles):
            raise InvalidInput(
                "bad_use", f"use: column {show(name)} is the target, the weight or in `ignore`."
            )
    if roles.weight is not None and roles.weight == roles.target:
        raise InvalidInput("bad_weight", f"weight: column {show(roles.weight)} is already the target.")
    if not feature_columns(dataset, roles):
        raise InvalidInput("no_features", "No column is left as a feature after target, weight and ignore.")


def check_total(weights: np.ndarray) -> None:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not 0 < total < np.inf:
        raise InvalidInput(
            "bad_weight",
            f"weight, class_weight: the weights sum to {total}; that must be finite and above 0.",
        )


def weights_in(dataset: Dataset, name: str | None) -> np.ndarray:
    """Without such a column, 1 for each row that has a label."""
    if isinstance(dataset, MatrixDataset):
        return dataset.labelled.astype(np.float64)
    if name is None or dataset.find(name) is None:
        return np.ones(dataset.rows)
    weights = np.array(dataset.numbers(name))
    wrong = np.flatnonzero(~(weights >= 0))
    if len(wrong):
        cause = "missing" if np.isnan(weights[wrong[0]]) else "negative"
        raise InvalidInput("bad_weight", f"{dataset.place(wrong[0])}: the weight {show(name)} is {cause}.")
    return weights
