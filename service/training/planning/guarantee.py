"""The rows that are set aside for a `guarantee`, and whether they are enough."""

import math
from dataclasses import replace

import numpy as np

from riskmin.service.data.messages import show_all
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.spec import Guarantee
from riskmin.service.targets.examples import Examples
from riskmin.service.training.dependence.splitting import Findings
from riskmin.solvers.core import guarantees

_RARELY = 0.001  # a class that has as many rows as a refusal asks for is so seldom set aside whole


def with_rows_aside(
    asked: Guarantee, examples: Examples, found: Findings, positive: int, seed: int
) -> Findings:
    """`examples` are all the rows, with no copies merged."""
    aside = found.split.reserved(examples.cases, asked.fraction, np.random.default_rng([seed, 1]))
    found = replace(found, aside=aside)
    witnesses(asked, examples.labels, found, positive, seed)
    left = np.bincount(examples.labels, aside.left, len(examples.classes))
    if lacking := [examples.classes[code] for code in np.flatnonzero(left == 0)]:
        # To put them back would choose rows by their labels, and the rest would no longer be a random sample.
        enough = math.ceil(math.log(_RARELY) / math.log(asked.fraction))
        advice = f"With {enough} {'groups' if found.group else 'rows'} of each label, that would be rare."
        raise InvalidInput(
            "too_few_rows",
            f"guarantee: no row with the label {show_all(lacking)} is left to train on, once some are set "
            f"aside. {advice if found.split.times is None else 'They are all among the latest.'} Add rows, "
            "merge or remove such labels, or set aside a smaller share (`guarantee.fraction`).",
        )
    return found


def witnesses(asked: Guarantee, labels: np.ndarray, found: Findings, positive: int, seed: int) -> np.ndarray:
    """By row, the independent cases that the promise rests on. It refuses if they are too few."""
    assert found.aside
    is_eligible = np.ones(len(labels), bool) if asked.recall is None else labels == positive
    cases = found.split.independent(found.aside.taken * is_eligible, np.random.default_rng([seed, 2]))
    if asked.sets is not None:
        fewest = guarantees.fewest_for_sets(asked.sets)
    else:
        fewest = guarantees.fewest_to_test(asked.error_rate or 1 - (asked.recall or 0), asked.sureness)
    if (count := int(cases.sum())) >= fewest:
        return cases
    noun = "groups" if found.group else "rows" if found.split.units is None else "distinct rows"
    # How many of those that are drawn will be positive is left to chance.
    wanted = fewest if asked.recall is None else fewest + 3 * math.sqrt(fewest)
    rows = rows_for(wanted, asked, found, is_eligible)
    raise InvalidInput(
        "too_few_rows",
        f"guarantee: it needs {fewest} {noun}{' with the positive label' * (asked.recall is not None)} that "
        f"are set aside, and there are {count}. About {rows} rows like these would do"
        f"{', if the model made no mistake' * (asked.error_rate is not None)}. Add rows, promise less, or "
        f"set aside a larger share (`guarantee.fraction`, now {asked.fraction:g}).",
    )


def rows_for(wanted: float, asked: Guarantee, found: Findings, is_eligible: np.ndarray | bool = True) -> int:
    """How many rows like the dataset's would give so many witnesses."""
    assert found.aside
    taken, _, cases = found.aside
    random = np.random.default_rng(0)
    count = asked.fraction * found.split.independent(cases * is_eligible, random).sum()
    if found.split.times is not None:  # the latest rows are no random sample
        count = found.split.independent(taken * is_eligible, random).sum() or count
    return max(math.ceil(wanted * cases.sum() / count - 1e-9), int(cases.sum()) + 1)
