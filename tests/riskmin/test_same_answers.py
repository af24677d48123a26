"""The server, a bundle and the estimator give the same answers for the same file."""

import csv
import io
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from riskmin import offline
from riskmin.sklearn import RiskminClassifier
from tests.support.api import expect
from tests.support.needs import needs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

REGIONS = ["NA", "EU", "St. John's", "a, b"]
NOTES = ["it came late and broken", 'good, "very" good', "it's quick and cheap", "never again at this price"]
CELLS = {
    "region": st.sampled_from([*REGIONS, "unseen", None]),
    "spend": st.none() | st.integers(1, 9999).map(lambda cents: cents / 100),
    "member": st.sampled_from([True, False, None]),
    "day": st.none() | st.dates(pd.Timestamp("2023-12-01").date(), pd.Timestamp("2024-06-30").date()),
    "note": st.sampled_from([*NOTES, "new words", None]),
    "visits": st.integers(1, 9),
}


def with_totals(rows):
    return rows.to_csv(index=False) + f"Total,{rows.spend.sum():.2f},,,,{rows.visits.sum()}\n"


def with_units(rows):
    return rows.to_csv(index=False).replace("\n", "\n,EUR,,,,a year\n", 1)


SAVED = {
    "csv": lambda rows: rows.to_csv(index=False),
    "german": lambda rows: "\ufeffTitle\r\n\r\n" + rows.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "joined": lambda rows: rows[:-2].to_csv(index=False) + rows[-2:].to_csv(index=False),
    "single quotes": lambda rows: rows.to_csv(index=False, quotechar="'", quoting=csv.QUOTE_NONNUMERIC),
    "totals": with_totals,
    "units": with_units,
    "jsonl": lambda rows: rows.assign(day=rows.day.map(str, na_action="ignore")).to_json(
        orient="records", lines=True
    ),
    "parquet": lambda rows: rows.to_parquet(),
}
SOME = [
    {"region": REGIONS[at % 4], "spend": at + 0.5, "member": at % 3 == 0, "day": None, "note": NOTES[at % 3]}
    | {"visits": 1 + at % 5}
    for at in range(30)
]


@pytest.fixture(scope="module")
def fitted(embedded_api):
    """The estimator, and the id of its model on the server."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "region": random.choice([*REGIONS, None], 120),
            "spend": random.uniform(0, 100, 120).round(2),
            "member": random.random(120) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, 120), "D"),
            "note": random.choice(NOTES, 120),
            "visits": random.integers(1, 10, 120),
        }
    )
    labels = np.where((rows.region == "NA") * 40 + rows.spend > random.uniform(0, 130, 120), "NA", "stays")
    with pytest.MonkeyPatch.context() as changes:
        changes.setenv("no_proxy", "127.0.0.1")
        estimator = RiskminClassifier(str(embedded_api.base_url), C=1, types={"note": "text"}).fit(
            rows, labels
        )
    stored = embedded_api.post("/models", files={"file": ("model.riskmin", estimator.bundle_)})
    return estimator, expect(stored, 201)


def for_each_way(test):
    for saved in SAVED:
        test = example(SOME, saved, 300)(test)
    return test


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.fixed_dictionaries(CELLS), min_size=4, max_size=25),
    st.sampled_from(list(SAVED)),
    st.sampled_from([300, 700, offline.PIECE_BYTES]),
)
@for_each_way
@example([row | {"spend": None} for row in SOME[:4]], "units", 300)
def test_the_server_a_bundle_and_the_estimator_agree(embedded_api, fitted, records, saved, part_bytes):
    needs("time")
    (estimator, model), rows = fitted, pd.DataFrame(records)[list(CELLS)].astype({"spend": float})
    content = SAVED[saved](rows)
    content = content.encode() if isinstance(content, str) else content
    wanted = estimator.predict_proba(rows)

    served = embedded_api.predict(
        model, dataset_id=embedded_api.upload(("rows", content), like=model["id"])["id"]
    )
    assert np.array(served["probabilities"]) == pytest.approx(wanted, rel=1e-9)
    assert served["predictions"] == estimator.predict(rows).tolist()

    with patch.object(offline, "PIECE_BYTES", part_bytes):
        pieces = [piece for piece, _ in estimator.model_.answers_as_csv(io.BytesIO(content))]
    _, *answers = csv.reader(io.StringIO(b"".join(pieces).decode()))
    assert [row[0] for row in answers] == served["predictions"]
    assert np.array([row[1:] for row in answers], float) == pytest.approx(wanted, rel=1e-9)
