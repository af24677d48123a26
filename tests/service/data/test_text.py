import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from service.data.options import TextOptions
from service.data.text import words
from service.data.text.vocabulary import Vocabulary

TEXTS = st.lists(
    st.lists(
        st.sampled_from(["ab", "AB", "abc", "a", "été", "мир", "x_1", "42", "it's", "-", "\n"]), max_size=12
    ).map(" ".join),
    min_size=1,
    max_size=6,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    TEXTS,
    TEXTS,
    st.builds(TextOptions, st.integers(1, 4), st.sampled_from(["tfidf", "binary"]), st.integers(1, 2)),
)
def test_vectors_match_scikit_learn(training, fresh, options):
    vocabulary = Vocabulary.learn(pa.array(training), np.ones(len(training)), options)
    assume(vocabulary.width)
    binary = options.weighting == "binary"
    peer = TfidfVectorizer(
        ngram_range=(1, options.ngrams), min_df=options.min_count, binary=binary, use_idf=not binary
    )
    names = vocabulary.names(np.arange(vocabulary.width)).to_pylist()
    assert sorted(names) == sorted(peer.fit(training).vocabulary_)
    expected = peer.transform(training + fresh).toarray()[:, [peer.vocabulary_[name] for name in names]]
    assert vocabulary.vectors(pa.array(training + fresh)).toarray() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cafe\u0301, CAFÉ! a", ["café", "café"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مرحبا، بالعالم", ["مرحبا", "بالعالم"]),
        ("我爱北京ok。猫", ["我爱", "爱北", "北京", "ok"]),
        ("\U00020000\U00020001 \U0001f600\U0001f600", ["\U00020000\U00020001"]),
        (None, []),
    ],
)
def test_words_in_any_script(text, expected):
    found = words.split(pa.array([text], pa.string()))
    assert found.distinct.take(found.codes).to_pylist() == expected


def test_sentences_are_text_and_phrases_that_repeat_are_not(upload):
    rows = "".join(
        f"this is note {chr(97 + row) * 2},Married to a spouse{'s' * (row % 2)},{row % 3}\n"
        for row in range(12)
    )
    assert [column.type for column in upload("note,status,y\n" + rows).columns] == [
        "text",
        "category",
        "number",
    ]
