"""One table gives one model, in whichever format it is saved."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import Limits
from riskmin.service.targets import select
from tests.support import files
from tests.support.needs import needs
from tests.support.tables import OF_TABLES

ROWS = 12
WORDS = ["good", "BAD", "film", "été", "οδος", "很好"]
CELLS = {
    "size": st.integers(-(10**6), 10**6).map(lambda whole: whole / 64),
    "count": st.integers(-5, 10**9),
    "flag": st.booleans(),
    "day": st.dates(dt.date(1901, 1, 1), dt.date(9999, 12, 31)),
    "moment": st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2030, 1, 1)).map(
        lambda at: at.replace(microsecond=0)
    ),
    "kind": st.sampled_from(["red", "a, b", 'say "x"', "it's", "caf\u00e9", "cafe\u0301", "東京"]),
    "code": st.sampled_from(["007", "012", "0450"]),
    "note": st.lists(st.sampled_from(WORDS), min_size=8, max_size=10).map(" ".join),
}
LABELS = [["no", "yes"], [0, 1], [False, True], ["None", "Some"], ["250.1", "250.10", "038.9"]]
SMALL = {
    "mlp": {"mlp": {"hidden": [4]}, "max_epochs": 3},
    "forest": {"forest": {"trees": 5}},
    "boosting": {"boosting": {"rounds": 5}},
    "auto": {"auto": {"families": ["linear"]}},
}


@st.composite
def tables(draw):
    columns = {
        name: [draw(cell), *draw(st.lists(st.none() | cell | cell, min_size=ROWS - 1, max_size=ROWS - 1))]
        for name, cell in CELLS.items()
    }
    return columns | {"y": (draw(st.sampled_from(LABELS)) * ROWS)[:ROWS]}


def in_every_format(columns):
    spelled = {
        name: [cell.isoformat() if isinstance(cell, dt.date) else cell for cell in cells]
        for name, cells in columns.items()
    }
    return [files.csv(columns), files.parquet(columns), files.jsonl(spelled), files.xlsx(columns)]


def seeded(examples):
    return settings(
        max_examples=examples, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
    )


@seeded(6)
@given(tables())
def test_every_format_gives_the_same_features_and_labels(upload, columns):
    needs("time")

    def read(file):
        table = upload(file[1])
        preprocessor = Preprocessor.learn(table, Roles("y"), None, Preparation("none"))
        examples, values = select(table, Roles("y"), Limits()), preprocessor.encode(table)[0]
        values = values if isinstance(values, np.ndarray) else values.toarray()
        return (
            preprocessor.feature_names().to_pylist(),
            values.tolist(),
            examples.classes,
            examples.labels.tolist(),
        )

    first, *others = map(read, in_every_format(columns))
    assert first[2] == sorted(set(columns["y"])) and others == [first] * 3


@pytest.mark.parametrize("family", OF_TABLES)
@seeded(1)
@given(tables())
def test_every_format_gives_the_same_model(embedded_api, family, columns):
    needs("time")
    assume(len(set(columns["size"])) > 2)  # not the blank table that hypothesis tries first
    datasets = [embedded_api.upload(file)["id"] for file in in_every_format(columns)]
    spec = {"target": "y", "model": family} | SMALL.get(family, {"lambda": 0.01})
    answers = []
    for own, other in zip(datasets, datasets[1:] + datasets[:1], strict=True):
        reply = embedded_api.predict(embedded_api.train(spec | {"dataset_id": own}), dataset_id=other)
        answers.append((reply["classes"], reply["scores"], reply["warnings"]))
    assert answers[1:] == answers[:1] * 3 and not answers[0][2]
