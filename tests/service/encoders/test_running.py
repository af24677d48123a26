"""The real encoders. `.ci/run` compares the larger ones with their makers' too."""

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from riskmin.service.encoders import running
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.core.run import Run
from tests.support import makers
from tests.support.needs import needs

needs("encoders")

MINILM = ENCODERS["minilm"]


def encode(*texts, cache=None):
    return running.encode_texts(MINILM, pa.array(texts, pa.string()), cache)


@pytest.mark.parametrize("name", ["minilm", "dinov2"])
def test_outputs_agree_with_the_makers(name):
    assert makers.cosines(name).min() >= makers.LEAST_COSINE


def test_a_row_does_not_depend_on_the_others(monkeypatch):
    monkeypatch.setattr(running, "_TEXTS_AT_ONCE", 16)
    texts = [None, "again", "again", *(f"card {number} is lost" for number in range(30)), *makers.TEXTS[:9]]
    together = encode(*texts)
    assert np.allclose(together, np.vstack([encode(text) for text in texts]), atol=1e-6)
    assert not together[0].any() and encode().shape == (0, MINILM.width)


def test_only_the_start_of_a_long_text_is_read():
    start = "word " * (MINILM.tokens - 3)  # and a token at each end
    shorter, whole, huge = encode(start, start + "end", start + "end " * 5_000_000)
    assert np.array_equal(whole, huge) and not np.array_equal(shorter, whole)


def test_a_strip_is_not_scaled_whole():
    assert (running.crop(Image.new("L", (1, 3_000_000), 7)) == np.full((224, 224, 3), 7)).all()


def test_encoding_reports_progress_and_can_be_cancelled():
    heard = []
    texts = [f"transfer {number} has not arrived" for number in range(2000)]
    with (
        running.reported_to(lambda *counts: heard.append(counts)),
        threads.checked_by(Run(cancelled=lambda: bool(heard)).check),
        pytest.raises(Cancelled),
    ):
        encode(*texts)
    assert heard[0] == (1, 2000) and heard[-1][0] < 1000


def test_the_cache_is_keyed_by_content():
    kept = {}

    def cache(name, make):
        return kept.get(name) or kept.setdefault(name, make())

    first = encode("a", "b", cache=cache)
    assert encode("a", "b", cache=cache) is first
    assert np.array_equal(encode("b", "a", cache=cache), first[::-1])
