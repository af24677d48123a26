"""Texts and pictures, to float32 rows of unit length."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.encoders import files
from riskmin.service.encoders.catalogue import TOKENIZER, Encoder
from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.matrix import Cache

if TYPE_CHECKING:
    from PIL import Image

SIDE, SCALED_SIDE = 224, 256  # pixels
_CHARACTERS_A_TOKEN = 16  # far more than text has. What lies beyond is not even cut into tokens
# A few outputs are always next to 0. Unless they are 0, they pass for columns that need a tiny lambda.
_LEAST_OUTPUT = 1e-5
_TEXTS_AT_ONCE = 4096
_BATCH_TOKENS = 512

Listener = Callable[[int, int], None]  # hears how many rows are done, and of how many
_Batch = list[tuple[np.ndarray, list[int]]]  # for each distinct text, its tokens and the rows that hold it


class _Loaded(NamedTuple):
    session: Any
    tokenizer: Any

    def rows(self, batch: np.ndarray) -> np.ndarray:
        return self.session.run(None, {"input": batch})[0]


_loaded: dict[tuple[str, str | None, int], _Loaded] = {}
_loading = threading.Lock()
_listeners: list[Listener] = []


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def encode_texts(
    encoder: Encoder, texts: pa.Array | pa.ChunkedArray, cache: Cache | None = None
) -> np.ndarray:
    """Of each text's first `encoder.tokens` tokens. A missing text gives zeros."""

    def windows() -> Iterator[tuple[int, list[str | None]]]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            window = texts.slice(start, _TEXTS_AT_ONCE)
            yield start, pc.utf8_slice_codeunits(window, 0, _CHARACTERS_A_TOKEN * encoder.tokens).to_pylist()

    def make() -> np.ndarray:
        is_urgent = encoder.in_8_bits and len(texts) == 1  # the others are quick enough on one thread
        loaded = load(encoder, min(2, threads.count()) if is_urgent else 1)
        encoded = _Encoded(len(texts), encoder.width)
        # A text's place in a batch can sway its last digits, and rounding to 8 bits would magnify that.
        tokens = 1 if encoder.in_8_bits else _BATCH_TOKENS

        def encode(batch: _Batch) -> None:
            for row, (_, places) in zip(loaded.rows(np.stack([ids for ids, _ in batch])), batch, strict=True):
                encoded.put(places, row)

        for start, window in windows():
            threads.each(encode, _batches(loaded.tokenizer, start, window, tokens))
        return encoded.rows

    if not cache:
        return make()
    digest = hashlib.sha256()
    for _, window in windows():
        digest.update(json.dumps(window).encode())
    return _cached(cache, encoder, digest.hexdigest(), make)


def _batches(tokenizer: Any, start: int, texts: list[str | None], tokens: int) -> list[_Batch]:
    """Each has texts of one length, and no more `tokens` in all unless it is a single text."""
    places, by_length = defaultdict(list), defaultdict(list)
    for row, text in enumerate(texts, start):
        if text is not None:
            places[text].append(row)
    for text, rows in places.items():
        threads.check()
        ids = np.array(tokenizer.encode(text).ids, np.int64)
        by_length[len(ids)].append((ids, rows))
    return [
        alike[part]
        for length, alike in by_length.items()
        for part in threads.chunks(len(alike), max(1, tokens // length))
    ]


def crop(picture: "Image.Image") -> np.ndarray:
    """As DINOv2's makers do: the shorter side is scaled to 256 pixels, and the middle 224 square is kept."""
    from PIL import Image  # slow to import

    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    size = np.array(picture.size)
    scaled = SCALED_SIDE * size // size.min()
    corner = (scaled - SIDE) // 2
    box = np.concatenate([corner * size / scaled, (corner + SIDE) * size / scaled])  # so a strip stays small
    return np.asarray(picture.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC, tuple(box)))


def encode_pictures(
    encoder: Encoder, count: int, picture: Callable[[int], np.ndarray], cache: Cache | None = None
) -> np.ndarray:
    """`picture` gives a row's `crop`. A `cache` is that of the dataset, all of whose pictures these are."""

    def make() -> np.ndarray:
        loaded, encoded = load(encoder), _Encoded(count, encoder.width)
        threads.each(lambda row: encoded.put([row], loaded.rows(picture(row)[None])), range(count))
        return encoded.rows

    return _cached(cache, encoder, "pictures", make) if cache else make()


class _Encoded:
    def __init__(self, count: int, width: int) -> None:
        self.rows, self._done, self._guard = np.zeros((count, width), np.float32), 0, threading.Lock()

    def put(self, places: list[int], row: np.ndarray) -> None:
        self.rows[places] = np.where(np.abs(row) < _LEAST_OUTPUT, 0, row)
        with self._guard:
            self._done += len(places)
            for listener in _listeners:
                listener(self._done, len(self.rows))


def _cached(cache: Cache, encoder: Encoder, content: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    return cache(f"encoded-{encoder.name}-{files.GRAPH}-{content}", lambda: {"rows": make()})["rows"]


def load(encoder: Encoder, own_threads: int = 1) -> _Loaded:
    """As a rule it needs no threads of its own, since batches run side by side in our pool."""
    key = encoder.name, os.environ.get("RISKMIN_ENCODER_DIR"), own_threads  # the settings are slow to read
    if key not in _loaded:
        folder = files.install(encoder)
        with _loading:
            if key not in _loaded:
                _loaded[key] = _Loaded(_session(folder, own_threads), _tokenizer(encoder, folder))
    return _loaded[key]


def _session(folder: Path, own_threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its makers
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = own_threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # threads spin only during a run
    options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
    return onnxruntime.InferenceSession(folder / files.GRAPH, options, ["CPUExecutionProvider"])


def _tokenizer(encoder: Encoder, folder: Path) -> Any:
    if encoder.reads != "text":
        return None
    import tokenizers

    tokenizers.set_max_threads(1)
    tokenizer = tokenizers.Tokenizer.from_file(folder / TOKENIZER)
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(encoder.tokens)
    return tokenizer.compile()
