import io
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from riskmin.service.data.datasets.dataset import load
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.errors import InvalidInput

SCALES = ["standard", "global", "unit_rows", "none"]
TABLE = "a,kind,b,y\n1,red,10,0\n3,blue,NA,1\n8,?,40,0\n"
WIDE = "0 0:1 2:1\n1 1:2\n"


def learn(dataset, scale="auto", weights=None, centre=True, rows=None):
    roles = Roles("y" if dataset.kind == "table" else None)
    return Preprocessor.learn(
        dataset,
        roles,
        None if weights is None else np.array(weights, float),
        Preparation(scale, centre),
        rows,
    )


def dense(encoded):
    return encoded[0].toarray() if sparse.issparse(encoded[0]) else encoded[0]


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def random_matrix(density):
    random = np.random.default_rng(1)
    return random.normal(3, 5, (400, 15)) * (random.random((400, 15)) < density), random.random(400)


def test_table_features(upload):
    table = upload(TABLE)
    preprocessor = learn(table, "none", weights=[2, 1, 1])
    assert preprocessor.feature_names().to_pylist() == ["a", "kind=blue", "kind=red", "kind=(missing)", "b"]
    assert preprocessor.inputs == [("a", "number"), ("kind", "category"), ("b", "number")]
    assert preprocessor.describe(np.array([0, 2])) == [("a", None), ("kind", "red")]
    np.testing.assert_allclose(
        dense(preprocessor.encode(table)), [[1, 0, 1, 0, 10], [3, 1, 0, 0, 20], [8, 0, 0, 1, 40]]
    )


@pytest.mark.parametrize("rows", [TABLE, TABLE.replace("NA", "20")])
def test_a_fold_has_the_features_that_a_model_of_its_rows_would(upload, rows):
    table, weights = upload(rows), np.array([1.0, 0.0, 2.0])
    fold = Preprocessor.learn(table, Roles("y"), weights, Preparation(meets_new_rows=False))
    assert np.array_equal(dense(fold.encode(table)), dense(learn(table, weights=weights).encode(table)))


def test_the_training_datas_missing_codes_hold_for_new_rows(upload):
    rows = "a,kind,day,y\n1,red,1970-01-01,0\n3,-1,1970-01-03,1\n-1,red,1970-01-05,1\n"
    preprocessor = learn(upload(rows, missing_values=["-1"]), "none")
    for features, warnings in (
        preprocessor.encode(upload("a,kind,day\n-1,-1,1969-12-31\n")),
        preprocessor.encode_instances([[-1, -1, "1969-12-31"]]),
    ):
        assert features.tolist() == [[2, 0, 1, 0]] and not warnings  # day -1 is the nearest, not the mean


def test_auto_standardises_only_a_tables_numbers(upload):
    table = upload(TABLE)
    features = dense(learn(table).encode(table))
    np.testing.assert_allclose(
        features[:, [0, 4]], StandardScaler().fit_transform([[1, 10], [3, 25], [8, 40]]), atol=1e-12
    )
    assert features[:, 1:4].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert (learn(table).scale, learn(upload(WIDE)).scale) == ("standard", "none")


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("scale", SCALES)
def test_scales_against_scikit_learn(upload, scale, centre, density):
    values, weights = random_matrix(density)
    dataset = upload(npy(values))
    preprocessor = learn(dataset, scale, weights, centre)
    scaler = StandardScaler(with_mean=centre and density == 1).fit(values, sample_weight=weights)
    expected = {
        "standard": scaler.transform(values),
        "global": values / np.abs(values).max(),
        "unit_rows": normalize(values),
        "none": values,
    }[scale]
    encoded = preprocessor.encode(dataset)
    assert sparse.issparse(encoded[0]) == (density < 1)
    np.testing.assert_allclose(dense(encoded), expected, atol=1e-12)
    np.testing.assert_allclose(dense(preprocessor.encode(dataset, slice(5, 9))), expected[5:9], atol=1e-12)

    arrays = preprocessor.scaling_arrays()
    unscaled = normalize(values) if arrays["unit_rows"] else values
    np.testing.assert_allclose((unscaled - arrays["offset"]) / arrays["divisor"], expected, atol=1e-12)
    coef, intercept = np.arange(30.0).reshape(15, 2), np.array([1.0, -2.0])
    plain_coef, plain_intercept = preprocessor.scaling.undo(coef, intercept)
    np.testing.assert_allclose(unscaled @ plain_coef + plain_intercept, expected @ coef + intercept)


@pytest.mark.parametrize("density", [0.05, 1])
def test_constant_and_extreme_columns(upload, density):
    values, weights = random_matrix(density)
    values[:, 0], values[:, 1] = 0.1, 0
    values[:, 2] *= 1e300
    values[:, 3] *= 1e-300
    dataset = upload(npy(values))
    preprocessor = learn(dataset, "standard", weights)
    features = dense(preprocessor.encode(dataset))
    assert not features[:, :2].any()
    np.testing.assert_allclose(np.cov(features[:, 2:].T, aweights=weights, ddof=0).diagonal(), 1)
    assert all(np.isfinite(part).all() for part in preprocessor.scaling.undo(np.zeros((15, 1)), np.zeros(1)))
    assert dense(learn(dataset, "standard", weights, centre=False).encode(dataset))[0, 0] == 0.1


def test_constant_column_with_missing_values(upload):
    table = upload("a,b,y\n" + "0.1,,0\n" * 7 + ",,1\n")
    assert not dense(learn(table, weights=np.arange(1, 9) / 7).encode(table)).any()


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("head", "a", "b", "c"),
    [("x,z,k,y\n", "1,5,u,0\n", "4,,v,1\n", "1e9,7,w,0\n"), ("", "0 0:1 1:3\n", "1 0:4\n", "0 1:1e9\n")],
)
def test_absent_rows_teach_nothing(upload, scale, head, a, b, c):
    whole, repeated = upload(head + a + b + c), upload(head + a + a + b)
    expected = dense(learn(repeated, scale).encode(whole))
    for preprocessor in (
        learn(whole, scale, [2, 1, 0]),
        learn(whole, scale, [2, 1, 5], rows=np.array([0, 1])),
    ):
        np.testing.assert_allclose(dense(preprocessor.encode(whole)), expected)


@pytest.mark.parametrize("scale", SCALES)
def test_instances_equal_the_file_after_a_reload(upload, tmp_path, scale):
    table = upload(TABLE)
    learn(table, scale).save(tmp_path)
    preprocessor, expected = Preprocessor.load(tmp_path), dense(learn(table, scale).encode(table))
    instances = [[1, "red", 10], {"b": None, "kind": " blue", "a": 3.0, "other": []}, [8.0, None, 40]]
    np.testing.assert_array_equal(dense(preprocessor.encode_instances(instances)), expected)
    np.testing.assert_array_equal(
        dense(preprocessor.encode(upload("b,a,kind\n10,1,red\n,3,blue\n40,8,\n"))), expected
    )
    assert preprocessor.encode_instances([])[0].shape == (0, 5)


def test_categories_match_across_types(upload):
    preprocessor = learn(upload("code,flag,y\n7,TRUE,0\nA,FALSE,1\nB,TRUE,0\n"))
    expected = [[1, 0, 0, 0, 1]]
    assert dense(preprocessor.encode(upload("code,flag\n7,true\n"))).tolist() == expected
    for code in (7, 7.0, "7"):
        assert dense(preprocessor.encode_instances([[code, True]])).tolist() == expected


def test_unseen_and_missing_categories(upload):
    preprocessor = learn(upload("k,y\nu,0\nv,1\n"))
    for features, (warning, gaps) in (
        preprocessor.encode_instances([["new"], [None], ["?"]]),
        preprocessor.encode(upload("k,y\nnew,0\n,1\n")),
    ):
        assert not features.any()
        assert warning.message.endswith(': "new".') and gaps.code == "missing_input"


def test_many_levels_stay_sparse_and_numbers_are_centred(upload):
    table = upload("id,x,y\n" + "".join(f"k{row:05},{row % 2},0\n" for row in range(20_000)))
    features, _ = learn(table).encode(table)
    assert (features.shape, features.nnz) == ((20_000, 20_001), 40_000)
    np.testing.assert_allclose(features[:2, [0, 1, 20_000]].toarray(), [[1, 0, -1], [0, 1, 1]], rtol=1e-12)


@pytest.mark.parametrize(
    ("training", "instance", "said"),
    [
        (TABLE, [1, "red"], "has 2 values, and the model takes 3"),
        (TABLE, {"a": 1, "kind": "red"}, 'lacks "b"'),
        (TABLE, 5, "must be an object"),
        (TABLE, [1, ["red"], 1], 'field "kind"'),
        (TABLE, [1, np.nan, 1], 'field "kind"'),
        *[
            (TABLE, [1, "red", bad], 'field "b"')
            for bad in ("abc", "1,5", "inf", np.nan, np.inf, True, 10**400, [1])
        ],
        ("a,b,c,y\n0,0,0,0\n0.1,1,1,1\n", [1e308, 0, 0], 'column "a".*too large'),
        (WIDE, [1, 2], "has 2 values"),
        (WIDE, [1, None, 2], "feature 1"),
        (WIDE, {"a": 1}, '"indices"'),
        (WIDE, {"indices": [0], "values": []}, "1 indices but 0 values"),
        (WIDE, {"indices": [1, 0, 1], "values": [1, 1, 1]}, "1 is repeated"),
        (WIDE, {"indices": [0, 1], "values": [1, "x"]}, r"values\[1\]"),
        *[(WIDE, {"indices": [bad], "values": [1]}, r"indices\[0\]") for bad in (-1, 0.5, "0", True, 2**70)],
    ],
)
def test_bad_instance_is_named(upload, training, instance, said):
    with pytest.raises(InvalidInput, match=rf"instances\[1\].*{said}"):
        learn(upload(training)).encode_instances([[0, 0, 0], instance])


@pytest.mark.parametrize(
    ("training", "asked", "said"),
    [
        (TABLE, "a,kind\n1,red\n", 'no column "b"'),
        (TABLE, "a,kind,b\n1,red,2\n1,red,abc\n", 'Line 3, column "b"'),
        (TABLE, WIDE, "trained on a table"),
        (WIDE, TABLE, "trained on a matrix"),
        (WIDE, npy(np.ones((1, 4))), "has 4 features"),
        (WIDE, npy(np.eye(100)), "has 100 features"),
    ],
    ids=range(6),
)
def test_unfit_dataset_is_refused(upload, training, asked, said):
    with pytest.raises(InvalidInput, match=said):
        learn(upload(training)).encode(upload(asked))


@pytest.mark.parametrize("scale", SCALES)
def test_sparse_input_of_any_width(upload, scale):
    preprocessor = learn(upload(WIDE), scale)
    expected = dense(preprocessor.encode_instances([[0, 5, 0]]))
    for encoded, warnings in (
        (preprocessor.encode(upload("1 1:5\n")), 0),
        (preprocessor.encode(upload("1 1:5 9000:1\n")), 1),
        (preprocessor.encode_instances([{"indices": [1], "values": [5]}]), 0),
        (preprocessor.encode_instances([{"indices": [7, 1], "values": [1, 5]}]), 1),
    ):
        np.testing.assert_array_equal(dense(encoded), expected)
        assert len(encoded[1]) == warnings


def test_an_unscaled_matrix_is_never_copied(upload, tmp_path):
    row = "1 " + " ".join(f"{index}:1" for index in range(0, 3_000_000, 6000)) + "\n"
    upload(row * 1000).save(tmp_path)
    tracemalloc.start()
    dataset = load(tmp_path)
    preprocessor = learn(dataset)
    preprocessor.save(tmp_path)
    features, _ = preprocessor.encode(dataset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert features is dataset.values
    assert peak < features.data.nbytes / 2
