import gzip

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import Limits
from riskmin.service.targets import select


@pytest.mark.parametrize(
    ("name", "rows", "numbers", "categories", "classes"),
    [
        ("adult/adult.data.gz", 32_561, 6, 9, ["<=50K", ">50K"]),
        ("adult/adult.test.gz", 16_281, 6, 9, ["<=50K.", ">50K."]),
        ("tabular/bank.csv", 4521, 7, 10, ["no", "yes"]),
        ("tabular/winequality-red.csv", 1599, 12, 0, [3, 4, 5, 6, 7, 8]),
        ("tabular/winequality-white.csv", 4898, 12, 0, [3, 4, 5, 6, 7, 8, 9]),
        ("wdbc.csv", 569, 30, 1, ["B", "M"]),
    ],
)
def test_tables_read_as_they_are(upload, test_data, name, rows, numbers, categories, classes):
    table = upload((test_data / name).read_bytes())
    types = [column.type for column in table.columns]
    assert (table.rows, types.count("number"), types.count("category")) == (rows, numbers, categories)
    assert select(table, Roles(table.columns[-1].name), Limits()).classes == classes


@pytest.mark.parametrize("name", ["heart_scale", "a1a.gz", "w8a.gz"])
def test_libsvm_against_scikit_learn(upload, test_data, name):
    path = test_data / "libsvm" / name
    dataset = upload(path.read_bytes())
    values, labels = load_svmlight_file(str(path), zero_based=True)
    assert abs(values - dataset.values).max() == 0
    np.testing.assert_array_equal(dataset.labels, labels)


def test_a_wider_test_file(upload, test_data):
    training, test = (upload((test_data / "libsvm" / name).read_bytes()) for name in ("a1a.gz", "a1a.t.gz"))
    features, warnings = Preprocessor.learn(training, Roles(), None, Preparation()).encode(test)
    assert (features.shape, [warning.code for warning in warnings]) == ((30_956, 120), ["unknown_features"])


def test_mnist_is_sparse_bytes(upload, test_data):
    images = (test_data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes()
    dataset = upload(images, (test_data / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes())
    assert dataset.values.toarray().tobytes() == gzip.decompress(images)[16:]
    assert dataset.labels[:5].tolist() == [7, 2, 1, 0, 4]
