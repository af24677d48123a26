from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_moons

from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Damaged, Unsupported
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.folds import HeldRows, Validation
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.families import stored
from riskmin.solvers.families.neural.backpropagation import backpropagate
from riskmin.solvers.families.neural.committee import _Committee
from riskmin.solvers.families.neural.family import MlpOptions
from riskmin.solvers.families.neural.network import Layer
from riskmin.solvers.families.registry import FAMILIES, resolve
from riskmin.solvers.objective.scoring import Scoring
from riskmin.solvers.training import train
from tests.support.fitting import fit, peak_bytes, training_set
from tests.support.needs import needs
from tests.support.oracle import Case, random_case

SMALL = PenalisedSettings(family="mlp", options=MlpOptions([32]))
MEMBERS = PenalisedSettings(family="mlp", options=MlpOptions([16, 12], members=3))


def moons(seed, scale=1.0, shift=0.0):
    features, labels = make_moons(400, noise=0.1, random_state=seed)
    return Case(features * scale + shift, labels, np.ones(400))


def held_moons():
    new = moons(1)
    return Validation(other=HeldRows(new.features, None, new.labels, new.weights, np.ones(400, int)))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_the_gradient_matches_a_numerical_one(classes, layout):
    case = random_case(0, rows=12, width=5, classes=classes, weighted=True, density=0.6)
    random = np.random.default_rng(0)
    (subproblem,) = Scoring("logistic", "softmax", classes).subproblems
    shapes = list(pairwise([5, 9, 4, subproblem.loss.score_count]))
    layers = [Layer(random.normal(size=shape), random.normal(size=shape[1])) for shape in shapes]
    found = [Layer(*map(np.zeros_like, layer)) for layer in layers]

    def keep(depth, inputs, gradient):
        (found[depth].biases if inputs is None else found[depth].weights[inputs])[:] = gradient

    def risk():
        scores = case.features
        for depth, (weights, biases) in enumerate(layers):
            scores = (np.maximum(scores, 0) if depth else scores) @ weights + biases
        scores = np.hstack([0 * scores, scores]) if classes == 2 else scores
        return case.weights @ (np.logaddexp.reduce(scores, axis=1) - scores[range(12), case.labels])

    backpropagate(
        layers, subproblem.loss, layout(case.features), subproblem.codes(case.labels), case.weights, keep
    )
    for layer, gradients in zip(layers, found, strict=True):
        for array, gradient in zip(layer, gradients, strict=True):
            for place in np.ndindex(array.shape):
                array[place] += 1e-6
                above = risk()
                array[place] -= 2e-6
                assert gradient[place] == pytest.approx((above - risk()) / 2e-6, abs=1e-5)
                array[place] += 1e-6


@pytest.mark.parametrize("offer", FAMILIES["mlp"].offers, ids=str)
@pytest.mark.parametrize(("scale", "shift"), [(1.0, 0.0), (1e4, 1e6)])
def test_it_learns_a_curved_boundary_at_any_scale(offer, scale, shift):
    needs("time")
    result = fit(moons(0, scale, shift), replace(SMALL, solver=offer.solver, penalty=offer.penalty))
    fresh = moons(1, scale, shift)
    assert result.converged and result.metrics.duality_gap is None
    assert np.mean(result.model.decide(result.model.scores(fresh.features)) != fresh.labels) < 0.04


def test_it_stops_early_on_noise():
    random = np.random.default_rng(0)
    result = fit(Case(random.normal(size=(400, 30)), random.integers(2, size=400), np.ones(400)), SMALL)
    assert result.metrics.epochs < 100 and result.metrics.error_rate > 0.1


def test_the_penalty_shrinks_the_weights():
    light, heavy = (fit(moons(0), replace(SMALL, lam=lam)).metrics for lam in (1e-5, 1e-2))
    assert heavy.complexity < light.complexity / 3 and heavy.risk > light.risk


def test_it_is_the_same_on_any_number_of_threads(monkeypatch):
    case, fits = random_case(0, rows=2400, width=300, classes=3, density=0.2), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        fits.append(fit(case, PenalisedSettings(family="mlp", max_epochs=1), is_sparse=True))
    assert np.array_equal(fits[0].model.layers[0].weights, fits[1].model.layers[0].weights)
    assert fits[0].stop_reason == "max_epochs"


def test_a_step_that_diverges_is_named():
    with pytest.raises(Unsupported, match="step"):
        fit(moons(0), replace(SMALL, solver="sgd", penalty="none", solver_options={"step": 1e12}))


@pytest.mark.parametrize("classes", [2, 3])
def test_each_member_has_the_gradient_of_its_own_loss(classes):
    case = random_case(0, rows=40, width=3, classes=classes, weighted=True)
    committee = _Committee(training_set(case.features, case.labels, case.weights), resolve(MEMBERS, classes))
    parts, present = [each.astype(float) for each in committee._parts], case.weights > 0
    labels, shares = case.labels[present], case.weights[present] / case.weights.sum()

    def risks():
        values = (committee.inputs.of(case.features[present]) @ parts[0] + parts[3]).reshape(
            len(labels), 3, -1
        )
        for weights, biases in zip(parts[1:3], parts[4:], strict=True):
            weights = weights.reshape(3, -1, weights.shape[1])
            values = np.einsum("rmi,mio->rmo", np.maximum(values, 0), weights) + biases.reshape(3, -1)
        scores = np.dstack([0 * values, values]) if classes == 2 else values
        return np.sum(shares @ (np.logaddexp.reduce(scores, axis=2) - scores[range(len(labels)), :, labels]))

    for part, gradient in zip(parts, committee.gradients(np.arange(len(labels)), drops=False), strict=True):
        before, move = risks(), 1e-9 * np.random.default_rng(0).normal(size=part.shape)
        part += move
        assert risks() - before == pytest.approx(np.sum(gradient * move), rel=1e-2, abs=1e-13)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_members_find_a_curve_among_idle_columns_and_are_stored_as_one_network(layout):
    random = np.random.default_rng(0)
    values, new = (
        layout(np.c_[moons(seed, 1e4, 1e6).features, random.normal(size=(400, 20)), np.zeros(400)])
        for seed in (0, 1)
    )
    labels, ones = moons(1).labels, np.ones(400, int)
    held = Validation(other=HeldRows(new, None, labels, 1.0 * ones, ones))
    result = train(training_set(values, moons(0).labels), MEMBERS, held)
    model = stored.model_of(stored.as_arrays(result.model), result.settings, 2)
    assert np.mean(model.decide(model.scores(new)) != labels) < 0.03
    model.check(23, None)
    with pytest.raises(Damaged, match="columns"):
        model.check(5, None)

    committee = _Committee(training_set(values, moons(0).labels), result.settings)
    for _ in range(20):
        committee.update()
    of_members = committee.scores(committee.inputs.of(new))
    np.testing.assert_allclose(committee.network(committee.kept).scores(new), of_members, atol=1e-4)


@pytest.mark.parametrize("value", [0.0, 7.0, 1e300])
def test_members_give_the_classes_shares_for_constant_columns(value):
    values, labels = np.full((40, 2), value), np.repeat([0, 1, 2], [20, 12, 8])
    model = train(training_set(values, labels), MEMBERS).model
    np.testing.assert_allclose(model.probabilities(model.scores(values[:1])), [[0.5, 0.3, 0.2]], atol=0.03)


def test_members_that_diverge_name_the_step():
    with pytest.raises(Unsupported, match="step"):
        fit(moons(0), replace(MEMBERS, solver_options={"step": 1e30}))


def test_members_read_a_curved_number_beside_a_category_of_many_levels():
    number = np.linspace(-1, 1, 3000)
    levels = np.eye(500)[np.random.default_rng(0).integers(500, size=3000)]
    values, labels = sparse.csr_array(np.c_[number, levels]), 1 * (np.abs(number) > 0.5)
    model = train(training_set(values, labels), MEMBERS).model
    assert np.mean(model.decide(model.scores(values)) != labels) < 0.05


def test_members_keep_to_max_epochs_however_many_cases_a_row_counts(monkeypatch):
    monkeypatch.setattr("riskmin.solvers.core.folds._MOST_COPIES", 1000)
    case, counts = moons(0), np.full(400, 50)
    data = training_set(case.features, case.labels, counts)._replace(counts=counts)
    for validation in (Validation(), held_moons()):
        assert train(data, replace(MEMBERS, max_epochs=2), validation).metrics.epochs <= 2


def test_members_report_their_progress():
    case, events = moons(0), []
    result = train(training_set(case.features, case.labels), MEMBERS, held_moons(), Run(events.append))
    risks = [event.risk for event in events if event.stage == "fit"]
    assert len(risks) > 2 and risks[0] == pytest.approx(np.log(2), abs=0.1)
    assert risks[0] > risks[-2] and risks[-1] == result.metrics.risk


def test_the_memory_of_members_allows_for_copies_of_wide_rows(monkeypatch):
    monkeypatch.setattr("riskmin.solvers.families.neural.options._MOST_COLUMNS", 20)
    data = training_set(np.random.default_rng(0).random((200, 5000)), np.arange(200) % 2)
    settings = replace(MEMBERS, max_epochs=1)
    peak = peak_bytes(data, settings)
    assert 0.5 < peak / FAMILIES["mlp"].memory(settings, Size.of(data, 1)) < 1.5
