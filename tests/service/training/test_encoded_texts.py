"""Text columns through an encoder. Where its meaning does not matter, a table of words stands in for it."""

import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from riskmin import offline
from riskmin.service.data.features import preprocessors
from riskmin.service.data.options import Limits
from riskmin.service.encoders import files, running
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import InvalidInput
from riskmin.service.models.prediction import score
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import plan_job
from riskmin.solvers.core.errors import Damaged
from tests.support.api import codes, expect, problem
from tests.support.certificates import check
from tests.support.exports import dataset_of, train
from tests.support.files import csv, npz
from tests.support.needs import needs

THINGS = {
    "animal": ["dog", "cat", "horse", "cow", "sheep", "goat", "rabbit", "wolf", "fox", "pig"],
    "vehicle": ["car", "bus", "train", "tram", "bicycle", "van", "scooter", "taxi", "ferry", "tractor"],
}
TEXTS = [f"I saw the {thing} today" for things in THINGS.values() for thing in things]
SIZES = np.arange(len(TEXTS)) % 3 / 2
COLUMNS = {"note": TEXTS, "size": SIZES.tolist(), "y": np.repeat(list(THINGS), 10).tolist()}
NEW = [{"note": "a donkey", "size": 0.5}, {"note": "a truck", "size": 0.5}, {"note": None, "size": 0.5}]
SPEC = {"target": "y", "encoder": "minilm", "C": 10}


def stand_in(encoder, texts):
    def of_word(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=encoder.width) / 40

    return np.array([sum(map(of_word, (text or "").split()), np.zeros(encoder.width)) for text in texts], "f")


@pytest.fixture
def encoded(monkeypatch):
    """Each text that an encoder is given in this process, with that encoder's name."""
    seen = []

    def encode(encoder, texts, cache=None):
        seen.extend((encoder.name, text) for text in texts.to_pylist())
        return stand_in(encoder, texts.to_pylist())

    monkeypatch.setattr(running, "encode_texts", encode)
    monkeypatch.setattr(files, "install", lambda encoder: None)
    return seen


def planned(dataset, **spec):
    spec = Spec.model_validate({"dataset_id": "x", "target": "y", "model": "auto"} | spec)
    return plan_job(spec, lambda _: dataset, Limits())


def of_texts(pattern, rows=40):
    return dataset_of(csv({"note": [pattern.format(at) for at in range(rows)], "y": [0, 1] * (rows // 2)}))


@pytest.mark.parametrize("text", [None, {"characters": [2, 3]}], ids=["alone", "beside n-grams"])
def test_a_model_answers_alike_everywhere_and_has_its_proof(encoder_api, text):
    dataset = encoder_api.upload(csv(COLUMNS))
    model = encoder_api.train({"dataset_id": dataset["id"], "text": text} | SPEC)
    path, named = f"/models/{model['id']}", {"dataset_id": dataset["id"]}
    assert model["encoder"] == "minilm" and bool(model["spec"]["text"]) == bool(text)

    answers = encoder_api.predict(model, instances=NEW, explain=1000)
    assert answers["predictions"][:2] == ["animal", "vehicle"] and codes(answers) == ["missing_input"]
    for explained in answers["explanations"]:
        assert explained["remainder"] == pytest.approx(0, abs=1e-9)
        assert not any("minilm" in (each["level"] or "") for each in explained["contributions"])
    bundle = offline.load(encoder_api.get(f"{path}/export").content)
    assert np.allclose(bundle.answers(NEW)["scores"], answers["scores"], atol=1e-5)
    inputs = [
        tensor | {"shape": [1, 1], "data": [NEW[0][tensor["name"]]]}
        for tensor in encoder_api.read(f"/v2{path}")["inputs"]
    ]
    outputs = expect(encoder_api.post(f"/v2{path}/infer", json={"inputs": inputs}))["outputs"]
    assert outputs[1]["data"] == pytest.approx(answers["scores"][0], abs=1e-5)

    features = bundle.features([list(row) for row in zip(TEXTS, SIZES.tolist(), strict=True)])
    features = features.toarray() if text else features
    check(encoder_api, model, features)
    assert np.allclose(features[:, 1:385], running.encode_texts(ENCODERS["minilm"], pa.array(TEXTS)))
    assert np.allclose((features[:, 385:] ** 2).sum(axis=1), 0.5 if text else 0)

    levels = {each["level"] for each in encoder_api.items(f"{path}/coefficients")}
    assert "minilm[383]" in levels and ({"dog", "[og]"} <= levels) == bool(text)
    assert expect(encoder_api.post(f"{path}/importances", json=named))["items"][0]["column"] == "note"
    assert expect(encoder_api.post(f"{path}/drift", json=named))["predictions"]["psi"] < 0.1
    assert "encoder minilm" in problem(encoder_api.get(f"{path}/export?format=onnx"), 409)


@pytest.mark.parametrize("family", ["linear", "additive", "kernel", "mlp", "forest", "boosting"])
def test_every_family_takes_it_and_each_text_is_encoded_once(encoded, family):
    needs("time")
    dataset = dataset_of(csv(COLUMNS))
    brief = {"mlp": {"max_epochs": 2}, "forest": {"forest": {"trees": 3}}, "kernel": {"C": 1}}.get(family, {})
    trained = train(dataset, encoder="minilm", model=family, validation={"folds": 2}, **brief)
    assert sorted(encoded) == sorted(("minilm", text) for text in TEXTS)
    assert np.allclose(score(trained, [[TEXTS[4], SIZES[4]]])[0], score(trained, dataset)[0][4], atol=1e-5)


def test_a_blend_runs_each_encoder_once_for_a_row(encoded, tmp_path):
    dataset = dataset_of(csv(COLUMNS))
    specs = [{}, {"encoder": "minilm"}, {"encoder": "mpnet"}, {"encoder": "minilm", "text": {"ngrams": 2}}]
    alone = [train(dataset, C=1, **spec).preprocessor for spec in specs]
    preprocessors.joined(alone).save(tmp_path)
    (together := preprocessors.load(tmp_path)).check(Limits())
    assert together.encoders == ["minilm", "mpnet"]
    for ask in (lambda own: own.encode(dataset, slice(0, 1)), lambda own: own.encode_instances(NEW[:1])):
        blocks = [ask(each)[0] for each in alone]
        encoded.clear()
        wanted = np.hstack([each if isinstance(each, np.ndarray) else each.toarray() for each in blocks])
        assert np.array_equal(ask(together)[0].toarray(), wanted)
        assert [name for name, _ in encoded] == together.encoders


@pytest.mark.parametrize(("column", "name"), [(0, "dinov2"), (0, "../minilm"), (1, "minilm")])
def test_a_stored_encoder_must_be_one_that_reads_its_column(encoded, tmp_path, column, name):
    preprocessor = train(dataset_of(csv(COLUMNS)), **SPEC).preprocessor
    preprocessor.source.inputs[column] = replace(preprocessor.source.inputs[column], encoder=name)
    preprocessor.save(tmp_path)
    with pytest.raises(Damaged, match="an encoder is not known"):
        preprocessors.load(tmp_path)


def test_it_is_refused_where_it_has_nothing_to_read(encoded):
    table, matrix = dataset_of(csv(COLUMNS)), dataset_of(npz(X=np.eye(4), y=np.arange(4) % 2))
    for dataset, spec, said in [
        (table, {"encoder": "dinov2"}, "dinov2 reads pictures"),
        (table, {"encoder": "minilm", "ignore": ["note"]}, "no feature is a text column"),
        (matrix, {"encoder": "minilm", "target": None}, "minilm reads text"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            planned(dataset, **spec)


@pytest.mark.parametrize(
    ("pattern", "rows", "spec", "tried"),
    [
        ("Where is my card {}?", 40, {}, {None, "mpnet"}),
        ("Wo bleibt meine Überweisung {}?", 40, {}, {None, "minilm", "multilingual"}),
        ("Где моя новая карта {}?", 40, {}, {None, "multilingual"}),
        ("{} " + 150 * "the word ", 40, {}, {None, "minilm"}),
        ("{} " + 150 * "the word ", 8000, {}, {None}),
        ("Where is my card {}?", 4000, {"max_seconds": 30}, {None, "minilm"}),
        ("Where is my card {}?", 40, {"encoder": "none"}, {None}),
        ("Where is my card {}?", 40, {"encoder": "multilingual"}, {"multilingual"}),
    ],
    ids=["English", "German", "Russian", "long", "long and many", "hurried", "none", "named"],
)
def test_auto_tries_the_encoders_that_suit_the_texts(encoded, pattern, rows, spec, tried):
    comparison = planned(of_texts(pattern, rows), **spec)
    assert {each.plan.preparation.encoder for each in comparison.candidates} == tried
    assert not comparison.base.warnings and not encoded


def test_few_texts_get_more_folds_and_the_fewest_an_encoder(encoded):
    for rows, spec, folds in [(14, {}, 7), (40, {}, 10), (40, {"validation": {"folds": 5}}, 5), (60, {}, 5)]:
        comparison = planned(of_texts("Where is my card {}?", rows), **spec)
        assert {len(each.plan.held) for each in comparison.candidates} == {folds}
    assert train(of_texts("Where is my card {}?", 2), model="auto").preprocessor.encoders == ["mpnet"]


def test_a_jobs_memory_must_hold_its_encoder(encoded):
    def within_300_mb(**spec):
        spec = Spec.model_validate({"dataset_id": "x", "target": "y"} | spec)
        return plan_job(spec, lambda _: of_texts("Where is my card {}?"), Limits(job_bytes=3 * 10**8))

    assert within_300_mb(encoder="minilm").preparation.encoder == "minilm"
    with pytest.raises(InvalidInput, match=r"may use 0\.3 GB"):
        within_300_mb(encoder="multilingual")
    assert "mpnet" not in {each.plan.spec.encoder for each in within_300_mb(model="auto").candidates}


def test_auto_goes_on_without_an_encoder_and_says_so():
    dataset = of_texts("Where is my card {}?")
    lacking, without = planned(dataset), planned(dataset, encoder="none")
    assert [each.key for each in lacking.candidates] == [each.key for each in without.candidates]
    assert [each.code for each in lacking.base.warnings] == ["encoder_left_out"]


def test_lambda_is_sought_in_fine_steps_though_some_outputs_are_dead():
    needs("encoders")
    path = train(dataset_of(csv(COLUMNS)), encoder="minilm", validation={"folds": 2}).path
    lambdas = np.array([point["lam"] for point in path])
    assert (lambdas[:-1] < 10 * lambdas[1:]).all()


def test_auto_understands_words_that_it_was_never_shown(encoder_api):
    dataset = encoder_api.upload(csv(COLUMNS))
    spec = {"dataset_id": dataset["id"], "target": "y", "ignore": ["size"], "model": "auto"}
    model = encoder_api.train(spec | {"auto": {"families": ["linear"]}})
    assert model["encoders"] == ["minilm"] and "encoder_left_out" in codes(model)  # mpnet
    assert model["spec"]["encoder"] is model["spec"]["text"] is None
    answers = encoder_api.predict(model, instances=NEW[:2], explain=1)
    assert answers["predictions"] == ["animal", "vehicle"]
    bundle = offline.load(encoder_api.get(f"/models/{model['id']}/export").content)
    assert np.allclose(bundle.answers(NEW[:2])["scores"], answers["scores"], atol=1e-4)
