"""What a warning advises makes that warning go away."""

import numpy as np
import pytest
from scipy import sparse

from tests.support import files
from tests.support.api import codes, problem
from tests.support.needs import needs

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
    needs("time")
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


def test_channels_that_come_first_are_refused_until_they_are_transposed(embedded_api):
    images, spec = np.random.default_rng(0).random((400, 3, 4, 5)), {"image": {"shape": [4, 5, 3]}, "C": 1}
    first, last = (
        spec | {"dataset_id": embedded_api.upload(files.npy(each), files.npy(Y))["id"]}
        for each in (images, images.transpose(0, 2, 3, 1))
    )
    assert "transpose" in problem(embedded_api.post("/train", json=first))
    assert embedded_api.train(last)["image_shape"] == [4, 5, 3]


def test_a_validation_dataset_may_spell_its_columns_in_another_case(embedded_api):
    own, shouted = (embedded_api.upload(each)["id"] for each in (PLAIN, files.table(A=A, B=B, Y=Y)))
    spec = {"dataset_id": own, "target": "y", "C": 1}
    one, other = (embedded_api.train(spec | {"validation": {"dataset_id": each}}) for each in (own, shouted))
    assert one["validation"]["log_loss"] == other["validation"]["log_loss"]
