"""What an exported file holds, how large it is, and what cannot be exported."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from scipy import sparse

from riskmin.service.errors import Conflict
from riskmin.service.models.onnx_export import as_onnx, protobuf
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets.classes import Classes
from riskmin.solvers.core.calibration import Calibrated
from riskmin.solvers.families.ensemble.blend import Blend, BlendMember
from tests.service.training.nearest_mean import Means
from tests.support import files
from tests.support.exports import (
    check_export,
    dataset_of,
    feeds,
    new_shoppers,
    session_of,
    shoppers_table,
    sparse_matrix,
    table_of,
    train,
)
from tests.support.needs import needs
from tests.support.processes import run

LINEAR = {"lambda": 0.01}
FOREST = {"model": "forest", "forest": {"trees": 10, "min_leaf": 3}}
KERNEL = {"model": "kernel", "C": 1}


def refusal(trained):
    with pytest.raises(Conflict) as caught:
        as_onnx(trained)
    assert caught.value.code == "not_exportable" and "format=bundle" in caught.value.message
    return caught.value.message


def versions(trained):
    model = onnx.load_from_string(as_onnx(trained))
    return model.ir_version, {each.domain: each.version for each in model.opset_import}


def test_the_metadata_says_what_the_outputs_mean():
    trained = train(shoppers_table(2), threshold=0.8, positive="class 0", **LINEAR)
    found = session_of(as_onnx(trained)).get_modelmeta().custom_metadata_map
    facts = {name: json.loads(fact) for name, fact in found.items()}
    assert facts.pop("inputs")[2] == {"name": "joined", "type": "date"}
    assert facts == {
        "classes": ["class 0", "class 1"],
        "target": "y",
        "model": "linear",
        "scores_in_pairs": False,
        "positive": "class 0",
        "threshold": 0.8,
    }


def test_a_file_asks_only_for_the_versions_that_it_needs():
    assert versions(train(table_of([{"x": at, "y": at % 2} for at in range(9)]), **LINEAR)) == (8, {"": 18})
    assert versions(train(shoppers_table(2), **LINEAR)) == (8, {"": 18, "ai.onnx.ml": 2})
    assert versions(train(shoppers_table(2), **FOREST)) == (12, {"": 18, "ai.onnx.ml": 5})


def test_a_stored_model_gives_the_same_bytes_in_another_process_which_imports_onnx_only_then(tmp_path):
    needs("time")
    trained = train(shoppers_table(4), **FOREST)
    trained.save(tmp_path)
    program = """
import pathlib, sys
import riskmin.service.api.app
from riskmin.service.models.onnx_export import as_onnx
from riskmin.service.models.trained import TrainedModel

trained = TrainedModel.load(pathlib.Path(sys.argv[1]))
assert "onnx" not in sys.modules
pathlib.Path(sys.argv[1], "model.onnx").write_bytes(as_onnx(trained))
"""
    run([sys.executable, "-c", program, tmp_path])
    assert (tmp_path / "model.onnx").read_bytes() == as_onnx(trained) == as_onnx(TrainedModel.load(tmp_path))


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("spec", [LINEAR, FOREST, KERNEL])
def test_a_batch_of_one_row_or_none(spec, rows):
    trained = train(shoppers_table(4), **spec)
    session, inputs = session_of(as_onnx(trained)), feeds(trained, new_shoppers())
    few = session.run(None, {name: cells[:rows] for name, cells in inputs.items()})
    for own, whole in zip(few[1:], session.run(None, inputs)[1:], strict=True):
        np.testing.assert_allclose(own, whole[:rows], atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "spec",
    [LINEAR, FOREST, KERNEL | {"kernel": {"landmarks": 200}}, {"model": "additive", "C": 1}],
    ids=["linear", "forest", "kernel", "additive"],
)
def test_a_category_of_50000_levels_takes_little_more_room_than_their_names(spec):
    needs("time")
    random = np.random.default_rng(0)
    codes = np.r_[np.arange(50_000), random.integers(0, 200, 2000)]
    columns = {"shop": [f"s{code}" for code in codes], "size": random.random(len(codes)), "y": codes % 2}
    trained = train(dataset_of(files.csv(columns), types={"shop": "category"}), **spec)
    instances = [{"shop": f"s{code}", "size": 0.5} for code in [*range(300), 49_999, 50_000]]
    exported = check_export(trained, instances)
    assert len(exported) < 3_000_000
    inferred = onnx.shape_inference.infer_shapes(onnx.load_from_string(exported)).graph.value_info
    shapes = [each.type.tensor_type.shape.dim for each in inferred]
    assert max(shape[-1].dim_value for shape in shapes if shape and shape[0].dim_param) < 1000


@pytest.fixture(scope="module")
def hundred_classes():
    random = np.random.default_rng(0)
    labels = np.arange(1000) % 100
    values = (random.normal(size=(100, 6))[labels] + 0.3 * random.normal(size=(1000, 6))).astype(np.float32)
    return dataset_of(files.npz(X=values[:800], y=labels[:800])), values[800:].tolist()


def test_a_forest_of_100_classes_takes_no_room_for_those_that_a_leaf_lacks(hundred_classes):
    dataset, instances = hundred_classes
    trained = train(dataset, **FOREST)
    assert trained.model.nonzeros > 1000
    assert len(check_export(trained, instances)) < 150 * trained.model.nonzeros


def test_an_svm_of_100_classes_takes_little_room_for_the_pairs_that_a_vector_is_not_in(hundred_classes):
    needs("time")
    dataset, instances = hundred_classes
    trained = train(dataset, multiclass="ovo", **KERNEL)
    assert len(check_export(trained, instances)) < trained.model.nonzeros * trained.model.score_count


def test_sparse_support_vectors_stay_sparse():
    values = sparse.random_array((400, 20_000), density=0.001, rng=0, dtype=np.float32).tocsr()
    trained = train(sparse_matrix(values, np.arange(400) % 2), **KERNEL)
    assert len(check_export(trained, values[:20].toarray().tolist())) < trained.model.nonzeros * 20_000 / 4


def test_a_table_of_very_many_categories():
    needs("time")
    random = np.random.default_rng(0)
    columns = {f"c{at}": random.choice(["a", "b"], 10).tolist() for at in range(1100)}
    check_export(train(dataset_of(files.csv(columns | {"y": [0, 1] * 5})), **LINEAR), files.records(columns))


def test_a_text_column_is_refused_by_name():
    rows = [{"size": at, "remark": f"plain words {at}", "y": at % 2} for at in range(20)]
    message = refusal(train(table_of(rows, types={"remark": "text"}), **LINEAR))
    assert '"remark" is text' in message and "`ignore`" in message


def test_a_family_without_the_ability_is_refused_even_when_wrapped():
    trained = train(shoppers_table(2), calibrate=True, validation={"folds": 2}, **LINEAR)
    width = trained.preprocessor.width
    bare = Means(np.eye(2, width))
    calibrated = Calibrated(bare, trained.model.calibration)
    blend = Blend.of([BlendMember(calibrated, trained.settings, slice(0, width))], np.ones(1), np.zeros(2))
    for model in (bare, calibrated, blend):
        assert "no ONNX graph" in refusal(replace(trained, model=model))


@pytest.mark.parametrize("spec", [LINEAR, FOREST, KERNEL])
def test_a_graph_that_would_pass_the_limit_is_refused(spec, monkeypatch):
    trained = train(shoppers_table(2), **spec)
    monkeypatch.setattr(protobuf, "MOST_BYTES", len(as_onnx(trained)) - 1)
    assert "2 GB" in refusal(trained)


def test_a_label_beyond_int64_is_refused():
    assert "int64" in refusal(replace(train(shoppers_table(2), **LINEAR), target=Classes("y", [0, 2**63])))


def test_a_split_that_no_limit_can_express_is_refused():
    trained = train(table_of([{"x": at, "y": at // 5 % 2} for at in range(60)]), **FOREST)
    trees = trained.model.trees
    striped = trees._replace(left_bins=np.full_like(trees.left_bins, 0b0101_0101))
    assert "several places" in refusal(replace(trained, model=replace(trained.model, trees=striped)))
