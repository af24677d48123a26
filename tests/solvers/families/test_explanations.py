"""Contributions by column, beside the shap package and beside Shapley's own formula."""

from itertools import permutations

import numpy as np
import pytest
import shap
from scipy import sparse

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.attribution import attributor
from riskmin.solvers.core.model import Columns
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.ensemble.blend import Blend, BlendMember
from riskmin.solvers.families.kernel.options import KernelOptions
from riskmin.solvers.families.trees.boosting.options import BoostingOptions
from riskmin.solvers.families.trees.boosting.ratios import with_ratios
from riskmin.solvers.families.trees.codes import binned
from riskmin.solvers.families.trees.family import ForestOptions
from riskmin.solvers.training import train
from tests.support.fitting import training_set
from tests.support.needs import needs

FOREST = FitSettings(family="forest", options=ForestOptions(trees=8, min_leaf=1))
BOOSTING = FitSettings(family="boosting", options=BoostingOptions(rounds=12, leaves=12, ratios=0))


def rows(classes, count=300, width=5):
    random = np.random.default_rng(classes)
    features = random.normal(size=(count, width))
    signal = features[:, 0] + features[:, 1] * features[:, 2] + random.normal(size=count) / 2
    return features, np.digitize(signal, [0.0, 1.0][: classes - 1]), random.integers(4, size=count) * 1.0


def explained(model, data, features, of_features=None):
    """The baseline, and rows x columns x scores."""
    of_features = np.arange(features.shape[1]) if of_features is None else np.array(of_features)
    explaining = attributor(model)
    average = explaining.average(data.features, data.weights)
    explainer = explaining.explainer(average, Columns(of_features, of_features.max() + 1))
    directions = [np.tile(own, (features.shape[0], 1)) for own in np.eye(model.score_count)]
    terms = np.stack([explainer.contributions(features, each) for each in directions], axis=2)
    assert explainer.baseline + terms.sum(axis=1) == pytest.approx(model.scores(features), abs=1e-6)
    return explainer.baseline, terms


def by_shap(model, features, weights, count):
    """For the trees' totals. Each split gets its own number: 0 for a row that goes left, and else 1."""
    trees, codes = model.trees, binned(model.bins, features).by_row
    goes_left = np.unpackbits(trees.left_bins, axis=1, bitorder="little").astype(bool)
    converted = []
    for root in trees.roots:
        nodes = []

        def add(link, reached, nodes=nodes):
            node, number = {"weight": weights[reached].sum() or 1e-12, "value": np.zeros(count)}, len(nodes)
            nodes.append(node | {"left": -1, "right": -1, "column": -1, "last_left": 0})
            if link < 0:
                own = slice(*trees.leaf_starts[-1 - link : 1 - link])
                node["value"][trees.leaf_classes[own]] = trees.leaf_values[own]
                return number
            column, last_left = trees.columns[link], goes_left[link, :255].sum() - 1
            is_left = codes[:, column] <= last_left
            assert (is_left == goes_left[link, codes[:, column]]).all()
            left, right = map(add, trees.children[link], (reached & is_left, reached & ~is_left))
            nodes[number] |= {"left": left, "right": right, "column": column, "last_left": last_left}
            return number

        add(root, np.ones(len(codes), bool))
        of = {name: np.array([node[name] for node in nodes]) for name in nodes[0]}
        converted.append(
            {
                "children_left": of["left"],
                "children_right": of["right"],
                "children_default": of["left"],
                "features": of["column"],
                "thresholds": of["last_left"] + 0.5,
                "values": of["value"],
                "node_sample_weight": of["weight"],
            }
        )
    explainer = shap.TreeExplainer({"trees": converted}, feature_perturbation="tree_path_dependent")
    return explainer.shap_values(codes[:40].astype(float), check_additivity=False).reshape(40, -1, count)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("settings", [FOREST, BOOSTING], ids=lambda each: each.family)
def test_trees_agree_with_the_shap_package(settings, classes):
    features, labels, weights = rows(classes)
    data = training_set(features, labels, weights)
    model = train(data, settings).model
    baseline, terms = explained(model, data, features[:40])
    expected = by_shap(model, features, weights, classes if settings is FOREST else model.score_count)
    if settings is FOREST:
        expected *= (1 - model.floors.sum()) / 8
        expected = np.diff(expected) if classes == 2 else expected
    assert terms == pytest.approx(expected, abs=1e-9)
    assert baseline == pytest.approx(np.average(model.scores(features), axis=0, weights=weights))


@pytest.mark.parametrize("settings", [FOREST, BOOSTING], ids=lambda each: each.family)
def test_trees_add_up_on_deep_sparse_paths_and_from_a_sample(settings, monkeypatch):
    needs("time")
    monkeypatch.setattr("riskmin.solvers.families.trees.shapley._MOST_ROWS", 50)
    features = sparse.random_array((600, 900), density=0.005, rng=0, format="csr")
    data = training_set(features, (features @ np.resize([1, -1], 900) > 0) * 1)
    _, terms = explained(train(data, settings).model, data, features[:10])
    assert terms.any()


def test_symmetric_trees_agree_with_the_shap_package():
    features, labels, weights = rows(3)
    data = training_set(features, labels, weights)
    options = BoostingOptions(rounds=12, leaves=4, ratios=0)
    model = train(data, FitSettings(family="boosting", solver="symmetric", options=options)).model
    expected = by_shap(model, features, weights, 3)
    assert explained(model, data, features[:40])[1] == pytest.approx(expected, abs=1e-9)
    deep = FitSettings(family="boosting", solver="symmetric", options=BoostingOptions(rounds=5, leaves=256))
    assert explained(train(data, deep).model, data, 3 * features[:40])[1].any()  # where no training row went


def test_a_ratio_is_credited_to_both_of_its_columns():
    random = np.random.default_rng(0)
    size = random.lognormal(size=500)
    features = np.column_stack([size, size * random.lognormal(0, 0.1, 500), random.normal(size=500)])
    data = training_set(features, (features[:, 0] > features[:, 1]) * 1)
    model = train(data, FitSettings(family="boosting", options=BoostingOptions(rounds=10, ratios=1))).model
    of_ratio = by_shap(model, with_ratios(features, model.ratios), data.weights, 1)
    expected = of_ratio[:, :3] + of_ratio[:, 3:] * [[0.5], [0.5], [0]]
    assert np.abs(of_ratio[:, 3]).mean() > 0.1
    assert explained(model, data, features[:40])[1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_a_linear_model_is_exact(layout):
    features, labels, weights = rows(3)
    data = training_set(layout(features + 2), labels, weights)
    model = train(data, ConvexSettings(lam=0.01)).model
    _, terms = explained(model, data, layout(features[:9] + 2), [0, 1, 1, 1, 2])
    by_feature = (features[:9] - np.average(features, axis=0, weights=weights))[..., None] * model.coef
    assert terms == pytest.approx(np.add.reduceat(by_feature, [0, 1, 4], axis=1))


def test_walks_give_the_shapley_values_of_a_quadratic():
    """An order and its reverse are exact, if no more than two columns act together."""
    features, labels, _ = rows(2, width=4)
    data, kernel = training_set(features, labels), KernelOptions(type="polynomial", degree=2)
    model = train(data, ConvexSettings(family="kernel", options=kernel, C=1.0)).model
    mean, gains = features.mean(axis=0), []
    for turns in map(np.array, permutations(range(4))):
        on_the_way = np.where(turns < np.arange(5)[:, None], features[0], mean)
        gains.append(np.diff(model.scores(on_the_way)[:, 0])[turns])
    assert explained(model, data, features[:1])[1][0, :, 0] == pytest.approx(np.mean(gains, axis=0), abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_blend_of_linear_models_is_exact_and_any_blend_adds_up(classes):
    features, labels, _ = rows(classes)
    data = training_set(features, labels)

    def blend(*all_settings):
        members = [BlendMember(train(data, each).model, each, slice(0, 5)) for each in all_settings]
        return Blend.of(members, np.full(len(members), 0.4), np.arange(classes) / 10)

    linear = blend(ConvexSettings(lam=0.01), ConvexSettings(lam=0.1))
    slopes = linear.scores(np.eye(5)) - linear.scores(np.zeros((1, 5)))
    expected = (features[:9] - features.mean(axis=0))[..., None] * slopes
    assert explained(linear, data, features[:9])[1] == pytest.approx(expected, abs=1e-6)

    svm = ConvexSettings(family="kernel", C=1.0, calibrate=True)
    _, terms = explained(blend(FOREST, BOOSTING, svm), data, features[:30])
    sizes = np.abs(terms).mean(axis=(0, 2))
    assert sizes[:3].min() > sizes[3:].max()
