"""Rows that only look as if they depended on each other are shuffled."""

import numpy as np
import pandas as pd
import pytest

from tests.service.training.dependence.checks import inputs, on_fresh
from tests.support import traps
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, trained

needs("time")


@pytest.mark.parametrize("column", ["shop", "country", "store_id", "colour", "occupation_id"])
def test_an_ordinary_category_is_no_group(embedded_api, column):
    random = np.random.default_rng(0)
    count = 100 if column == "store_id" else 25
    levels, x = random.integers(count, size=1000), random.normal(size=(1000, 2))
    labels = 5 * random.normal(size=count)[levels] + x[:, 0] + random.logistic(size=1000) > 0
    model = trained(embedded_api, traps.frame(x, labels, **{column: [f"v{each}" for each in levels]}))
    assert model["split"]["by"] == "rows" and column in inputs(model)


@pytest.mark.parametrize(
    ("rows", "width", "alike"), [(2000, 3, 0), (600, 9, 0), (3000, 14, 0), (1000, 12, 1)]
)
def test_yes_or_no_rows_repeat_by_chance(embedded_api, rows, width, alike):
    def answers(seed):
        random = np.random.default_rng(seed)
        values = 1 * (random.normal(size=(rows, width)) + alike * random.normal(size=(rows, 1)) > 0.3)
        return traps.frame(values, values[:, 0] ^ values[:, 1] ^ (random.random(rows) < 0.1))

    model = trained(embedded_api, answers(0), **FAMILIES["forest"])
    assert model["split"]["by"] == "rows"
    assert on_fresh(embedded_api, model, answers(1))["error_interval"]
    assert on_fresh(embedded_api, model, answers(0))["error_interval"] is None


@pytest.mark.parametrize("by", ["y", "spend", "plan"])
def test_a_sorted_file_is_not_in_time(embedded_api, by):
    frame = customers().assign(birth_date=lambda each: pd.to_datetime(each["spend"] * 300, unit="D").dt.date)
    assert trained(embedded_api, frame.sort_values(by))["split"]["by"] == "rows"
