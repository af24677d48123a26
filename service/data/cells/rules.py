"""The ways of reading cells that a dataset stores, and a model with it, so that its answers never change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """A new dataset has them all. To change how cells are read, add one, and turn it off in upgrade.py."""

    composes: bool = True  # levels or labels are one if they differ in Unicode composition or a time's zeros
    folds_words: bool = True  # see `words.split`
    tolerant: bool = True  # a level may come in another case or spacing; 12 where 12% was meant is refused
    spells_numbers: bool = True  # a number column keeps its spelling, where a label or missing code needs it
    frees_strings: bool = True  # in a file's own string column, a default missing value is a value
    lends_missing_values: bool = True  # a model's hold for new files too, and for rows in float32
    counts_seconds: bool = True  # or else a duration counts in its file's own unit
    records_choices: bool = True  # which types and decimal mark were chosen, and which were guessed
