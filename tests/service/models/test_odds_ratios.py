"""Odds ratios, against statsmodels'."""

import io
import json
import zipfile

import numpy as np
import pytest
from scipy import sparse, special

from riskmin import cli, offline
from riskmin.client import Client, RiskminError
from riskmin.solvers.convex import likelihood, wald
from tests.support import files
from tests.support.api import codes, problem
from tests.support.needs import needs

ROWS, RANDOM = 400, np.random.default_rng(0)
AGE, INCOME = RANDOM.normal(50, 12, ROWS), RANDOM.lognormal(10, 0.5, ROWS)
PLAN = RANDOM.choice(["basic", "gold", "plus"], ROWS, p=[0.3, 0.2, 0.5])
CLINIC, COUNT, SHARE = RANDOM.integers(0, 60, ROWS), RANDOM.integers(1, 5, ROWS), RANDOM.uniform(0.2, 3, ROWS)
SCORE = (AGE - 50) / 15 - INCOME / 4e4 + (PLAN == "gold") + RANDOM.normal(size=60)[CLINIC] / 2
Y = 1 * (SCORE + RANDOM.logistic(size=ROWS) > 0)
MANY = (SCORE[:, None] * [0.5, 0, -0.5] + [0, 1, 0] + RANDOM.gumbel(size=(ROWS, 3))).argmax(axis=1)
COLUMNS = {"age": AGE, "income": INCOME, "plan": PLAN}
X = np.column_stack([AGE, INCOME, PLAN == "basic", PLAN == "gold", np.ones(ROWS)])


def trained(api, change=(), **columns):
    dataset = api.upload(files.table(**COLUMNS | {"y": Y} | columns))
    return api.train({"dataset_id": dataset["id"], "target": "y", "penalty": "none"} | dict(change))


def ratios(api, model):
    return api.read(f"/models/{model['id']}/odds_ratios")


def peer(labels=Y, features=X, groups=None, **weights):
    """Log ratios, their errors and p-values, by class and then by feature, without the last feature."""
    needs("time")
    from statsmodels.discrete.discrete_model import Logit, MNLogit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    errors = {"cov_type": "HC0"} if "var_weights" in weights else {}
    errors = errors if groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    if weights:
        found = GLM(labels, features, Binomial(), **weights).fit(tol=1e-12, **errors)
    else:
        found = (MNLogit if labels.max() > 1 else Logit)(labels, features).fit(disp=False, **errors)
    return [each[:-1].T.ravel() for each in (found.params, found.bse, found.pvalues)]


def assert_agree(items, expected):
    logs, errors, p_values = expected
    own = np.log([[each["odds_ratio"], *each["interval"]] for each in items])
    ends = logs[:, None] + errors[:, None] * special.ndtri([0.5, 0.025, 0.975])
    assert own / errors[:, None] == pytest.approx(ends / errors[:, None], abs=1e-6)
    assert [each["p_value"] for each in items] == pytest.approx(p_values, rel=1e-5)


def edited(bundle, edit):
    with zipfile.ZipFile(io.BytesIO(bundle)) as whole, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        edit(manifest := json.loads(whole.read("model.json")))
        for name in whole.namelist():
            copy.writestr(name, json.dumps(manifest) if name == "model.json" else whole.read(name))
    return offline.load(file.getvalue())


def test_they_are_those_of_the_model_that_answers_here_and_in_a_bundle(embedded_api):
    model = trained(embedded_api)
    reply = ratios(embedded_api, model)
    assert_agree(reply["items"], peer())
    terms = [(each["column"], each["level"], each["reference"]) for each in reply["items"]]
    assert terms[1:] == [("income", None, None), ("plan", "basic", "plus"), ("plan", "gold", "plus")]
    assert (reply["against"], reply["standard_errors"], reply["warnings"]) == (0, "model", [])
    assert embedded_api.items(f"/models/{model['id']}/odds_ratios", limit=3) == reply["items"]

    rows = [[50, 2e4, "plus"], [51, 2e4, "plus"], [50, 2e4, "gold"], [50, 2e4, "unseen"]]
    odds = [yes / no for no, yes in embedded_api.predict(model, instances=rows)["probabilities"]]
    expected = [1, reply["items"][0]["odds_ratio"], reply["items"][3]["odds_ratio"], 1]
    assert np.divide(odds, odds[0]) == pytest.approx(expected, rel=1e-12)

    remote = Client(str(embedded_api.base_url)).model(model["id"])
    bundle = remote.export()
    assert remote.odds_ratios() == offline.load(bundle).odds_ratios() == reply
    with pytest.raises(RiskminError, match="damaged"):
        edited(bundle, lambda manifest: manifest["odds_ratios"]["items"][0].update(p_value=2))
    with pytest.raises(RiskminError, match="earlier release"):
        edited(bundle, lambda manifest: manifest.pop("odds_ratios")).odds_ratios()


def test_the_command_prints_enough_digits_for_a_small_unit(embedded_api, capsys):
    model, (parser, command) = trained(embedded_api), cli.load("odds-ratios")
    command.run(parser.parse_args([model["id"], "--url", str(embedded_api.base_url)]))
    (line,) = (each.split() for each in capsys.readouterr().out.splitlines() if "income" in each)
    assert np.log(float(line[2])) == pytest.approx(peer()[0][1], rel=0.01)


def test_a_category_of_one_level_changes_nothing(embedded_api):
    held = {"validation": {"folds": 2}}
    plain, model = trained(embedded_api, held), trained(embedded_api, held, country=["NL"] * ROWS)
    assert_agree(ratios(embedded_api, model)["items"], peer())
    assert model["converged"]
    assert model["validation"]["log_loss"] == pytest.approx(plain["validation"]["log_loss"], rel=1e-3)


def test_the_spec_chooses_the_references(embedded_api):
    model = trained(embedded_api, {"reference": {"plan": "gold"}, "positive": 0, "scale": "none"})
    features = np.column_stack([AGE, INCOME, PLAN == "basic", PLAN == "plus", np.ones(ROWS)])
    assert_agree(ratios(embedded_api, model)["items"], peer(1 - Y, features))
    weights = embedded_api.items(f"/models/{model['id']}/coefficients")
    assert {each["level"] for each in weights} == {None, "basic", "plus"}
    for change, cause in [
        ({"reference": {"plan": "none"}}, "has no level"),
        ({"reference": {"age": 50}}, "that has levels"),
        ({"reference": {"y": 0}}, "`positive`"),
    ]:
        assert cause in problem(embedded_api.post("/train", json=model["spec"] | change))


def test_many_classes_are_against_one(embedded_api):
    reply = ratios(embedded_api, trained(embedded_api, y=MANY))
    assert reply["against"] == 1 and [each["class"] for each in reply["items"]] == [0] * 4 + [2] * 4
    assert_agree(reply["items"], peer(np.array([1, 0, 2])[MANY]))
    change = {"reference": {"y": 0}, "validation": {"group": "clinic", "fraction": 0.2}}
    reply = ratios(embedded_api, trained(embedded_api, change, y=MANY, clinic=CLINIC))
    assert (reply["group"], reply["clusters"]) == ("clinic", len(set(CLINIC)))
    assert_agree(reply["items"], peer(MANY, groups=CLINIC))


def test_counts_are_cases_and_other_weights_get_a_sandwich(embedded_api):
    def items(change, **columns):
        return ratios(embedded_api, trained(embedded_api, change, **columns))["items"]

    counted, each = {"weight": "n", "weight_counts": True}, np.arange(ROWS).repeat(COUNT)
    assert_agree(items(counted, n=COUNT), peer(freq_weights=COUNT))
    assert_agree(items({"weight": "w"}, w=SHARE), peer(var_weights=SHARE))
    by_class = counted | {"class_weight": {"1": 3}}
    assert_agree(items(by_class, n=COUNT), peer(Y[each], X[each], var_weights=1.0 + 2 * Y[each]))
    grouped = counted | {"validation": {"group": "clinic", "fraction": 0.2}}
    assert_agree(items(grouped, n=COUNT, clinic=CLINIC), peer(Y[each], X[each], CLINIC[each]))


def test_copies_add_no_evidence_and_keep_their_own_groups(embedded_api):
    each, held = np.arange(ROWS).repeat(COUNT), {"fraction": 0.2}
    columns = {name: cells[each] for name, cells in (COLUMNS | {"y": Y}).items()}
    reply = ratios(embedded_api, trained(embedded_api, {"validation": held}, **columns))
    assert codes(reply) == ["copies"]
    assert_agree(reply["items"], peer(Y[each], X[each], each))
    clinics = np.where(np.arange(len(each)) % 97, CLINIC[each], CLINIC[each - 1])
    model = trained(embedded_api, {"validation": held | {"group": "clinic"}}, **columns, clinic=clinics)
    assert_agree(ratios(embedded_api, model)["items"], peer(Y[each], X[each], clinics))


def test_separation_and_collinearity_are_named_and_the_other_columns_keep_their_ratios(embedded_api):
    is_rare, (a, b) = np.arange(ROWS) < 5, np.random.default_rng(1).normal(size=(2, ROWS))
    columns = {"plan": np.where(is_rare, "rare", PLAN), "a": a, "b": b, "total": a + b, "y": Y | is_rare}
    reply = ratios(embedded_api, trained(embedded_api, **columns))
    assert [each["withheld"] for each in reply["items"][4:]] == ["separation", *["collinearity"] * 3]
    assert {each[name] for each in reply["items"][4:] for name in ("odds_ratio", "interval", "p_value")} == {
        None
    }
    collinear, separated = (each["message"] for each in reply["warnings"])
    assert 'column "a", column "b", column "total".' in collinear
    assert 'column "plan" at "rare" against "plus".' in separated
    expected = peer(Y[5:], np.column_stack([X[:, :-1], a, b, X[:, -1]])[5:])
    assert_agree(reply["items"][:4], [each[:4] for each in expected])

    reply = ratios(embedded_api, trained(embedded_api, y=1 * (AGE > INCOME / 500)))
    assert {each["withheld"] for each in reply["items"]} == {"separation"}


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"penalty": "l2", "lambda": 0.01}, 'Train with penalty "none"'),
        ({"loss": "squared_hinge"}, 'loss "logistic"'),
        ({"max_epochs": 1}, "without max_epochs"),
        ({"scale": "robust"}, "Leave `scale` at its default"),
    ],
)
def test_another_model_is_told_what_to_train(embedded_api, change, advice):
    model = trained(embedded_api, change)
    assert advice in problem(embedded_api.get(f"/models/{model['id']}/odds_ratios"), 409)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
def test_blocks_and_sparse_rows_change_nothing(stored, monkeypatch):
    monkeypatch.setattr(likelihood, "_ENTRIES", 60)  # fewer rows than most clusters have
    rows = np.argsort(CLINIC)
    clusters, ones = np.unique(CLINIC[rows], return_inverse=True)[1], np.ones(ROWS)
    own = likelihood.Likelihood(stored(X[:, :-1]), rows, MANY[rows], ones, True)
    with monkeypatch.context() as whole:
        whole.setattr(likelihood, "_ENTRIES", 10**6)
        maximum = own.maximum(np.zeros((15, 1)))
    errors = wald.standard_errors(own, maximum, np.eye(4), np.vstack([[-1, -1], np.eye(2)]), ones, clusters)
    assert errors.values.T.ravel() == pytest.approx(peer(MANY, groups=CLINIC)[1], rel=1e-7)
    assert not np.any(errors[1:])
