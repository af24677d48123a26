"""Yes and no in a column of text, where a model or the user wants them as numbers or as booleans."""

import pyarrow as pa
import pyarrow.compute as pc

from service.data.levels import TRUTHS

_SPELLINGS = {each: truth for word, truth in TRUTHS.items() for each in (word, word.title(), word.upper())}
_WORDS = pa.array(filter(str.isalpha, _SPELLINGS), pa.large_string())


def has_words(text: pa.Array) -> bool:
    return pc.is_in(text, _WORDS).true_count > 0


def respelled(text: pa.Array, false: str, true: str) -> pa.Array:
    """In these two spellings, if every cell says yes or no or is null. Else the same array."""
    places = pc.index_in(text, pa.array(_SPELLINGS, text.type))
    if places.null_count > text.null_count:
        return text
    return pa.array([true if truth else false for truth in _SPELLINGS.values()], text.type).take(places)
