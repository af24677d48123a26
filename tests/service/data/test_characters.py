import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from riskmin.service.data.cells import words
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor, estimate
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.options import TextOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.errors import Damaged

WORDS = ["ab", "AB", "abcabc", "a", "été", "\U00010428\U00010429", "мир", "x_1", "it's", "-"]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), min_size=1, max_size=5)
NOTES = "first,second,y\nMy card is lost,top up,a\nlost cards,,b\nA new card,topping up,a\n"
WANTED = Preparation("none", text=TextOptions(2, characters=[2, 5]))


def peer(lengths, **options):
    def only_words(text):
        return " ".join(re.findall(r"\w\w+", text.lower()))

    return TfidfVectorizer(analyzer="char_wb", ngram_range=tuple(lengths), preprocessor=only_words, **options)


def cut(texts, lengths):
    return words.characters(words.split(pa.array(texts)), *lengths)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(TEXTS, TEXTS, st.lists(st.integers(1, 8), min_size=2, max_size=2).map(sorted))
def test_vectors_match_scikit_learn(training, fresh, lengths):
    training = [*training, "one word"]
    vocabulary = Vocabulary.learn(cut(training, lengths), np.ones(len(training)), TextOptions())
    names, other = vocabulary.names(np.arange(vocabulary.width)).to_pylist(), peer(lengths).fit(training)
    assert names == sorted(other.vocabulary_)
    found = vocabulary.vectors(cut(fresh, lengths))
    assert found.toarray() == pytest.approx(other.transform(fresh).toarray())


def test_only_the_start_of_a_huge_word_or_text_is_cut():
    found = cut(["é" * 50, "é" * 50 + "z" * 10**5, "ab " * 5000 + "yz"], (2, 2))
    assert np.diff(found.starts).tolist() == [51, 50, 15_000]
    assert set(found.distinct.to_pylist()) == {" é", "éé", "é ", " a", "ab", "b "}


@pytest.fixture
def notes(upload, tmp_path):
    table = upload(NOTES, types={"first": "text", "second": "text"})
    Preprocessor.learn(table, Roles("y"), None, WANTED).save(tmp_path)
    return table


def test_a_stored_model_has_each_columns_characters_after_its_words(notes, tmp_path):
    preprocessor, new, expected = Preprocessor.load(tmp_path), ["my crad", "toping up"], {}
    for name, text in zip(("first", "second"), new, strict=True):
        for form, other in (("{}", TfidfVectorizer(ngram_range=(1, 2))), ("[{}]", peer((2, 5)))):
            other.fit(notes.text(name).fill_null("").to_pylist())
            for gram, value in zip(
                other.get_feature_names_out(), other.transform([text]).toarray()[0], strict=True
            ):
                expected[f"{name}={form.format(gram)}"] = value
    names, features = preprocessor.feature_names().to_pylist(), preprocessor.encode_instances([new])[0]
    assert dict(zip(names, features.toarray()[0], strict=True)) == pytest.approx(expected)
    assert len(preprocessor.source.arrays()["idf"]) == len(names)
    order = np.random.default_rng(0).permutation(len(names))
    assert ["=".join(each) for each in preprocessor.describe(order)] == [names[at] for at in order]
    entries = preprocessor.encode(notes)[0].nnz
    assert entries / 2 < estimate(notes, Roles("y"), WANTED, 2).entries < 2 * entries


@pytest.mark.parametrize("lengths", [[0, 5], [2, 10**6], [5, 2], [2], [2.0, 5.0]])
def test_stored_lengths_are_checked(notes, tmp_path, lengths):
    np.save(tmp_path / "run_lengths.npy", lengths)
    with pytest.raises(Damaged, match="run_lengths"):
        Preprocessor.load(tmp_path)


def test_lengths_must_be_in_order():
    with pytest.raises(InvalidInput, match="fewest first"):
        TextOptions(characters=[5, 2])
