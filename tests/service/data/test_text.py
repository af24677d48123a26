# ruff: noqa: RUF001
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from riskmin.service.data.cells import words
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.options import TextOptions
from tests.support.needs import needs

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
    needs("time")
    vocabulary = Vocabulary.learn(words.split(pa.array(training)), np.ones(len(training)), options)
    assume(vocabulary.width)
    binary = options.weighting == "binary"
    peer = TfidfVectorizer(
        ngram_range=(1, options.ngrams), min_df=options.min_count, binary=binary, use_idf=not binary
    )
    names = vocabulary.names(np.arange(vocabulary.width)).to_pylist()
    assert sorted(names) == sorted(peer.fit(training).vocabulary_)
    expected = peer.transform(training + fresh).toarray()[:, [peer.vocabulary_[name] for name in names]]
    assert vocabulary.vectors(words.split(pa.array(training + fresh))).toarray() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cafe\u0301, CAFÉ! a", ["café", "café"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مرحبا، بالعالم", ["مرحبا", "بالعالم"]),
        ("我爱北京ok。猫", ["我爱", "爱北", "北京", "ok", "猫"]),
        ("이 책 좋아요", ["이", "책", "좋아요"]),
        ("ΟΔΟΣ οδος", ["οδοσ", "οδοσ"]),
        ("STRASSE Straße ﬁn", ["strasse", "strasse", "fin"]),
        ("İZMİR izmir KIRMIZI kırmızı", ["izmir", "izmir", "kirmizi", "kirmizi"]),
        ("ＴＶ tv ｶﾞｽ ガス Brand™", ["tv", "tv", "ガス", "ガス", "brand"]),
        ("\U00020000\U00020001 \U0001f600\U0001f600", ["\U00020000\U00020001"]),
        (None, []),
    ],
)
def test_words_in_any_script(text, expected):
    found = words.split(pa.array([text], pa.string()))
    assert found.distinct.take(found.codes).to_pylist() == expected


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.text("abéñßıσςόΐǆжёէაᏸ가각 ", max_size=12), st.sampled_from(["NFC", "NFD"]))
def test_neither_capitals_nor_composition_change_a_word(text, form):
    text = " ".join(f"ab{word}" for word in text.split())
    found = words.split(pa.array([text, unicodedata.normalize(form, text.upper())]))
    assert found.codes[: found.starts[1]].tolist() == found.codes[found.starts[1] :].tolist()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["这个产品很好", "质量太差了", "物流很快", "不会再买了", "非常满意"], "text"),
        (["とても面白い", "この映画は退屈だ", "また来たい", "味が薄い"], "text"),
        (["อาหารอร่อยมากเลย", "บริการแย่มากจริงๆ", "ราคาแพงเกินไปหน่อย"], "text"),
        (["이 책 좋아요", "너무 맛 없다", "또 올 거예요"], "text"),
        (["北京市朝阳区", "上海市浦东新区", "广州市天河区"] * 4, "category"),
        (["スマートフォン", "タブレット", "ノートパソコン"] * 4, "category"),
        (["男", "女"], "category"),
    ],
)
def test_short_sentences_without_spaces_are_text(upload, cells, kind):
    assert upload("x,note\n" + "".join(f"1,{cell}\n" for cell in cells)).columns[1].type == kind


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
