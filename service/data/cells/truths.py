"""Yes and no in a column of text, where a model or the user wants them as numbers or as booleans."""

import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.levels import TRUTHS


def _in_any_case(truths: dict[str, bool]) -> dict[str, bool]:
    return {each: truth for word, truth in truths.items() for each in (word, word.title(), word.upper())}


_WORDS = pa.array(filter(str.isalpha, _in_any_case(TRUTHS)), pa.large_string())


def has_words(text: pa.Array) -> bool:
    return pc.is_in(text, _WORDS).true_count > 0


def respelled(text: pa.Array, false: str, true: str, truths: dict[str, bool] = TRUTHS) -> pa.Array:
    """In these two spellings, if every cell says yes or no or is null. Else the same array."""
    spellings = _in_any_case(truths)
    places = pc.index_in(text, pa.array(spellings, text.type))
    if places.null_count > text.null_count:
        return text
    return pa.array([true if truth else false for truth in spellings.values()], text.type).take(places)
