"""What a warning advises makes that warning go away."""

import numpy as np
import pytest
from scipy import sparse

from tests.support import files
from tests.support.api import codes

RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, 400))
Y = 1 * (A + NOISE > 0)
LATE, STRAY = Y + B / 100, np.r_[9999, B[1:]]
COUNTS = sparse.random_array((400, 100), density=0.1, format="csr", rng=RANDOM)
COUNTS.data[:12] = 1.9 ** np.arange(12)
PLAIN = files.table(a=A, b=B, y=Y)


@pytest.mark.parametrize(
    ("code", "file", "spec", "advice", "followed"),
    [
        ("possible_leak", files.table(a=A, b=B, late=LATE, y=Y), {}, "`ignore`", {"ignore": ["late"]}),
        ("outlier", files.table(a=A, b=STRAY, y=Y), {}, '"keep"', {"outliers": "keep"}),
        ("outlier", files.libsvm(COUNTS.toarray(), Y), {"C": 1}, "unit_rows", {"scale": "unit_rows"}),
        (
            "learnt_nothing",
            PLAIN,
            {"C": 1, "max_seconds": 1e-9, "multiclass": "ovr", "intercept": False},
            "Raise max_seconds",
            {"max_seconds": 60},
        ),
        ("validation_cut_short", PLAIN, {"max_seconds": 1e-9}, "Raise max_seconds", {"max_seconds": 60}),
    ],
    ids=["leak", "stray", "heavy tail", "learnt nothing", "cut short"],
)
def test_a_change_to_the_spec(embedded_api, code, file, spec, advice, followed):
    dataset = embedded_api.upload(file)
    spec = spec | {"dataset_id": dataset["id"], "target": "y" if dataset["kind"] == "table" else None}
    (message,) = [each["message"] for each in embedded_api.train(spec)["warnings"] if each["code"] == code]
    assert advice in message and code not in codes(embedded_api.train(spec | followed))


def test_a_matrix_has_no_ignore_to_be_advised(embedded_api):
    leaky, mended = (
        embedded_api.train({"dataset_id": embedded_api.upload(files.npz(X=values, y=Y))["id"], "C": 1})
        for values in (np.c_[A, B, LATE], np.c_[A, B])
    )
    assert "upload the matrix without it" in leaky["warnings"][0]["message"] and not codes(mended)
