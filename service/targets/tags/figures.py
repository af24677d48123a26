"""How well answers agree with true tags, beside a baseline that knows only the tags' shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from riskmin.service.targets.classes.figures import ratios
from riskmin.solvers.core import metrics
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Notice

_MOST_PAIRS = 2**22


def of(predictions: Predictions, shares: np.ndarray) -> dict[str, Any]:
    """Labels and answers may go on with tags that the model lacks. Those count in F1 and the error rate."""
    labels, cases, answers = predictions.rows.labels, predictions.rows.cases, predictions.answers
    true, answered, found = (totals(each, cases) for each in (labels, answers, labels & answers))
    occurs, own = true + answered > 0, slice(len(shares))
    # Of all constant answers, the commonest few have the best F1, and the tags of most rows fewest mistakes.
    order = np.argsort(-shares, kind="stable")
    common = order[: 1 + np.argmax(shares[order].cumsum() / (np.arange(len(order)) + 1 + shares.sum()))]
    is_usual = np.pad(shares > 0.5, (0, len(true) - len(shares)))
    figures = {
        "confusion": [],
        "support": true[own].tolist(),
        "precision": ratios(found[own], answered[own]),
        "recall": ratios(found[own], true[own]),
        "micro_f1": float(2 * found.sum() / (true + answered).sum()) if occurs.any() else None,
        "macro_f1": float(np.mean(2 * found[occurs] / (true + answered)[occurs])) if occurs.any() else None,
        "average_precision": None,
        "baseline_micro_f1": float(2 * true[common].sum() / (true.sum() + len(common) * cases.sum())),
        "baseline_error_rate": float(np.average((labels != is_usual).any(axis=1), weights=cases)),
        "baseline_log_loss": float(np.average(_constant_losses(shares, labels[:, own]), weights=cases)),
    }
    if (probabilities := predictions.probabilities) is not None:
        for name, losses in (("log_loss", metrics.log_losses), ("brier", metrics.brier)):
            figures[name] = float(np.average(losses(probabilities, labels[:, own]), weights=cases))
    return figures


def totals(labels: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """By tag. Unlike a product of matrices, this makes no wider copy of the labels."""
    return np.einsum("i,ij->j", cases, labels)


def _constant_losses(shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return metrics.log_losses(np.broadcast_to(shares, labels.shape), labels)


def review(held: Predictions) -> Iterator[Notice]:
    """A row's gain is how many more of its answers are right than if they had gone to a random row."""
    labels, cases = held.rows.labels, held.rows.cases
    total = float(cases.sum())
    true, answered = (totals(each, cases) / total for each in (labels, held.answers))
    gains = [np.einsum("ij,ij->i", labels - true, held.answers - answered)]
    if held.probabilities is not None:
        gains.append(_constant_losses(true, labels) - metrics.log_losses(held.probabilities, labels))
    size = held.rows.split.evidence(held.is_wrong, labels.argmax(axis=1), cases).size
    signs = (
        metrics.z_score(cases @ each / total, metrics.standard_error(each, cases / total, size) ** 2)
        for each in gains
    )
    if max(signs) < metrics.BEYOND_CHANCE:
        yield Notice(
            "no_better_than_constant",
            f"On {cases.sum()} held-out rows the model does no better, beyond chance, than one that always "
            "answers the tags' shares. The columns may say nothing of them, or there may be too few rows.",
        )


def as_pairs(predictions: Predictions) -> Predictions:
    """Each pair of a row and a tag as a row of two classes. Of very many, those of evenly spaced rows."""
    some = predictions.of_rows(
        np.arange(0, len(predictions.answers), 1 + predictions.answers.size // _MOST_PAIRS)
    )
    own = None if some.probabilities is None else some.probabilities.ravel()
    return Predictions(
        some.rows.by_cell(), some.answers.ravel(), None if own is None else np.column_stack([1 - own, own])
    )
