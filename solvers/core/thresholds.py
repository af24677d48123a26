"""The one threshold for all tags that gives held-out rows the best micro F1."""

import numpy as np

from riskmin.solvers.core.predictions import Predictions


def best_threshold(held: Predictions) -> float:
    """Midway between the last cell that is answered and the next. Rows count by their cases."""
    support, (rows, tags) = _support(held), np.nonzero(held.rows.labels)
    usual = 0.0 if held.probabilities is None else 0.5
    if not len(rows):
        return usual
    # Only a cell that has its tag is worth answering last.
    marks, places = np.unique(support[rows, tags], return_inverse=True)
    reached, cases = np.searchsorted(marks, support.ravel(), side="right"), held.rows.cases
    found = np.bincount(places, cases[rows])[::-1].cumsum()
    answered = np.bincount(reached, cases.repeat(support.shape[1]))[:0:-1].cumsum()
    last = marks[::-1][np.argmax(found / (answered + found[-1]))]
    below = support[support < last]  # none, if the folds learnt nothing: then every tag would be answered
    return float(last / 2 + below.max() / 2) if len(below) else usual


def fair_answers(held: Predictions) -> np.ndarray:
    """The answers, where no row's tags have had a say in its threshold."""
    answers = np.empty(held.rows.labels.shape, bool)
    for judged, teaching in held.rows.inner_folds():
        answers[judged] = _support(held)[judged] > best_threshold(held.of_rows(teaching))
    return answers


def _support(held: Predictions) -> np.ndarray:
    return held.rows.scores if held.probabilities is None else held.probabilities
