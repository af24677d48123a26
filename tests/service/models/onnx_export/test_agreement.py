"""Under onnxruntime, an exported model answers as /predict does."""

import shutil
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from riskmin.service.data import matrices
from riskmin.service.data.features import preprocessors
from riskmin.service.data.features.source import Input
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets.classes import Classes
from riskmin.solvers.families.ensemble.blend import Blend, BlendMember
from tests.support import files
from tests.support.exports import (
    check_export,
    dataset_of,
    new_shoppers,
    shoppers_table,
    sparse_matrix,
    table_of,
    train,
)
from tests.support.needs import needs
from tests.support.record_release import RELEASES

FOLDS = {"calibrate": True, "validation": {"folds": 2}}
LINEAR = {"lambda": 0.01}
KERNEL = {"model": "kernel", "C": 1}
FOREST = {"model": "forest", "forest": {"trees": 12, "min_leaf": 3}}
BOOSTING = {"model": "boosting", "boosting": {"rounds": 12, "min_leaf": 3, "levels": "sets", "ratios": 2}}
MLP = {"model": "mlp", "mlp": {"hidden": [8, 5]}, "max_epochs": 5}
ADDITIVE = {"model": "additive", "additive": {"pairs": 4}, "C": 1}
FAMILIES = {
    "linear": LINEAR,
    "additive": ADDITIVE,
    "kernel": KERNEL,
    "mlp": MLP,
    "forest": FOREST,
    "boosting": BOOSTING,
    "symmetric": {"model": "boosting", "solver": "symmetric", "boosting": {"rounds": 30, "ratios": 2}},
}
VARIANTS = {
    "one against the rest": LINEAR | {"multiclass": "ovr"},
    "pairs": LINEAR | {"multiclass": "ovo"},
    "calibrated logistic": LINEAR | FOLDS,
    "calibrated hinge": LINEAR | {"loss": "hinge", "multiclass": "ovr"} | FOLDS,
    "calibrated pairs": KERNEL | {"multiclass": "ovo"} | FOLDS,
    "calibrated forest": FOREST | FOLDS,
    "polynomial": KERNEL | {"kernel": {"type": "polynomial", "coef0": 1}, "multiclass": "ovr"},
    "linear kernel": KERNEL | {"kernel": {"type": "linear"}},
    "landmarks": KERNEL | {"kernel": {"landmarks": 30}, "loss": "logistic"},
    "pure leaves": {"model": "forest", "forest": {"trees": 4, "min_leaf": 1, "splits": "random"}},
    "only leaves": {"model": "forest", "forest": {"trees": 3, "min_leaf": 1000}},
    "members": MLP | {"mlp": {"hidden": [8, 5], "members": 2}, "validation": {"folds": 2}},
    "single levels": {"model": "boosting", "boosting": {"rounds": 12}},
    "pairs of each kind": ADDITIVE
    | {"additive": {"pairs": [["town", "label"], ["length", "town"], ["joined", "width"]]}},
    "costs": LINEAR | {"costs": {"class 0": {"class 1": 9}}},
}
SCALES = ["standard", "robust", "global", "unit_rows", "none"]


def rows_of(kind, count, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, 9 if kind == "dense" else 100)).astype(np.float32)
    if kind == "dense":
        values[:, :2] = np.exp(values[:, 2:3] + 0.3 * values[:, :2])
    else:
        values *= random.random(values.shape) < np.where(np.arange(100) < 6, 0.4, 0.03)
    return values.astype(np.float64)


@cache
def matrix(kind, classes):
    values = rows_of(kind, 400, seed=0)
    signal = values[:, 0] - values[:, 1] + values[:, 3] + (values[:, 4] == 0)
    labels = signal.argsort().argsort() * classes // len(values)
    return dataset_of(files.npz(X=values, y=labels)) if kind == "dense" else sparse_matrix(values, labels)


def data(kind, classes):
    """A dataset, and new rows for its models."""
    if kind == "table":
        return shoppers_table(classes), new_shoppers()
    new = rows_of(kind, 200, seed=1)
    return matrix(kind, classes), np.vstack([new, 0 * new[0]]).tolist()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", ["table", "dense", "sparse"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, kind, classes):
    needs("time")
    dataset, instances = data(kind, classes)
    check_export(train(dataset, **FAMILIES[family]), instances)


def test_the_data_has_what_these_tests_are_about():
    boosted = train(shoppers_table(2), **BOOSTING)
    assert {kind for _, kind in boosted.preprocessor.inputs} == {
        "number",
        "category",
        "boolean",
        "date",
        "vector",
    }
    assert len(boosted.model.ratios) and boosted.model.gains[boosted.preprocessor.source.coded].all()
    assert sparse.issparse(matrix("sparse", 2).values)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(variant, classes):
    needs("time")
    check_export(train(shoppers_table(classes), **VARIANTS[variant]), new_shoppers())


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", ["table", "dense", "sparse"])
def test_a_blend_of_every_family_each_with_its_own_encoding(kind, classes):
    needs("time")
    dataset, instances = data(kind, classes)
    specs = [
        LINEAR | {"scale": "robust"},
        KERNEL | FOLDS,
        MLP | {"scale": "unit_rows"},
        FOREST,
        BOOSTING,
        ADDITIVE,
    ]
    parts = [train(dataset, **spec) for spec in specs]
    used = [part.preprocessor for part in parts]
    members = [
        BlendMember(part.model, part.settings, span)
        for part, span in zip(parts, matrices.spans(each.width for each in used), strict=True)
    ]
    blend = Blend.of(members, np.array([0.3, 0.2, 0.1, 0.25, 0.35, 0.2]), np.linspace(-0.2, 0.3, classes))
    check_export(replace(parts[0], preprocessor=preprocessors.joined(used), model=blend), instances)


def test_what_auto_trains():
    spec = {"model": "auto", "auto": {"families": ["linear", "forest"]}, "validation": {"folds": 2}}
    trained = train(shoppers_table(2), **spec)
    assert isinstance(trained.model, Blend)
    check_export(trained, new_shoppers())


@pytest.mark.parametrize("kind", ["table", "dense", "sparse"])
@pytest.mark.parametrize("scale", SCALES)
def test_every_scale(scale, kind):
    dataset, instances = data(kind, 2)
    flags = {"missing": "indicator"} if kind == "table" else {}
    check_export(train(dataset, scale=scale, **LINEAR, **flags), instances)


def test_a_calibration_that_bends():
    trained = train(shoppers_table(2), **VARIANTS["calibrated hinge"])
    bent = trained.model.calibration._replace(bends=np.array([-0.7, 0.4]))
    check_export(replace(trained, model=replace(trained.model, calibration=bent)), new_shoppers())


@pytest.mark.parametrize("positive", ["class 0", "class 1"])
@pytest.mark.parametrize(("loss", "threshold"), [("logistic", 0.8), ("hinge", -1)])
def test_thresholds(loss, threshold, positive):
    trained = train(shoppers_table(2), loss=loss, threshold=threshold, positive=positive, **LINEAR)
    check_export(trained, new_shoppers())


@pytest.mark.parametrize("labels", [[False, True], [-3, 2**40], ["é", "two words"]])
def test_labels_keep_their_type(labels):
    rows = [{"x": float(at), "y": labels[at >= 10]} for at in range(20)]
    trained = train(table_of(rows), **LINEAR)
    assert list(map(type, trained.classes)) == list(map(type, labels))
    check_export(trained, rows)


def test_a_stored_model_may_have_fractions_as_labels():
    rows = [{"x": float(at), "y": at // 10} for at in range(20)]
    check_export(replace(train(table_of(rows), **LINEAR), target=Classes("y", [0.5, 1.25])), rows)


@pytest.mark.parametrize("spec", [LINEAR | {"scale": "global"}, KERNEL, FOREST])
def test_images_are_deskewed(spec):
    needs("time")
    random = np.random.default_rng(0)
    images = random.integers(-40, 256, (200, 6, 7)) * (random.random((200, 6, 7)) < 0.4)
    images[100], images[101, 1:] = 0, 0  # one is blank, and one has a single line
    rows = images.reshape(200, -1).astype(np.float64)
    dataset = dataset_of(files.npz(X=rows[:100], y=np.arange(100) % 3))
    check_export(train(dataset, image={"shape": [6, 7], "deskew": True}, **spec), rows.tolist())


@pytest.mark.parametrize("spec", [FOREST, BOOSTING])
def test_a_value_on_the_edge_of_a_bin(spec):
    rows = [{"x": at / 7 - 3, "y": at // 5 % 2} for at in range(60)]
    trained = train(table_of(rows), **spec)
    edges = trained.model.bins.edges
    values = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
    check_export(trained, [{"x": value} for value in values.tolist()])


def test_a_value_on_a_knot_or_beyond_them_all():
    trained = train(table_of([{"x": at / 7 - 3, "y": at // 10 % 2} for at in range(60)]), **ADDITIVE)
    knots = trained.model.terms.knots
    values = np.r_[knots, np.nextafter(knots, np.inf), np.nextafter(knots, -np.inf), -1e100, 1e100]
    check_export(trained, [{"x": value} for value in [*values.tolist(), None]])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_matrix_whose_columns_are_mostly_empty(family):
    needs("time")
    values = np.zeros((100, 70_000))
    values[:, np.linspace(5, 69_999, 9, dtype=int)] = rows_of("dense", 100, seed=0)
    trained = train(sparse_matrix(values, values[:, -1] > 0), **FAMILIES[family])
    values[:5, 1] = 7.0
    check_export(trained, values[:5].tolist())


def test_models_that_a_release_stored(tmp_path):
    families, random = set(), np.random.default_rng(0)
    for at, archive in enumerate(sorted(RELEASES.glob("*/store-without-jobs.tar.xz"))):
        shutil.unpack_archive(archive, tmp_path / str(at))
    for folder in sorted(tmp_path.glob("*/data/models/*")):
        if (trained := TrainedModel.load(folder)).preprocessor.reads_text:
            trained = replace(trained, preprocessor=without_text(trained.preprocessor))
        check_export(trained, [made_up_row(trained.preprocessor, random) for _ in range(100)])
        families.add(trained.settings.family)
    assert families >= {"linear", "kernel", "mlp", "forest"}


def without_text(preprocessor):
    """The model stays as it was stored, but each of the text's features is read from a number column."""
    kept = [column for column in preprocessor.source.inputs if column.type != "text"]
    words = preprocessor.width - sum(
        preprocessor.source.inputs[at].type != "text" for at in preprocessor.columns
    )
    inputs = [*kept, *(Input(f"word {at}", "number") for at in range(words))]
    fields = {"inputs": list(map(asdict, inputs)), "conventions": {"missing_values": [""]}}
    return replace(preprocessor, source=TableFeatures.from_stored(fields, {}))


def made_up_row(preprocessor, random):
    if not preprocessor.inputs:
        return random.normal(size=preprocessor.width).astype(np.float32).tolist()

    def cell(column):
        if column.type == "date":
            return str(np.datetime64(int(random.integers(18_000, 20_000)), "D"))
        return random.normal(0, 3) if column.type == "number" else str(random.choice([*column.levels, "new"]))

    return {
        column.name: None if random.random() < 0.1 else cell(column) for column in preprocessor.source.inputs
    }
