"""Which delimiter a file has."""

import csv

from riskmin.service.data.formats.csv import quotes, spaces
from riskmin.service.data.formats.csv.sample import Evenness, evenness, rows_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

# Of those that cut equally evenly the first wins: commas also occur inside numbers and text.
_DELIMITERS = ("\t", ";", "|", ",")


def find_delimiter(sample: list[str], source: Source) -> str:
    given = source.options.delimiter
    if given in ("\\t", "tab") or (given is None and source.options.format == "tsv"):
        return "\t"
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InvalidInput("bad_option", f'delimiter: give one ASCII character or "tab", not {show(given)}.')
    return given or _likeliest(sample, source.known_names)


def _likeliest(sample: list[str], known_names: list[str]) -> str:
    present = [each for each in _DELIMITERS if any(each in line for line in sample)]
    if sample and sample[0].strip() in known_names:  # one column, so nothing that its cells hold cuts them
        return next((each for each in reversed(_DELIMITERS) if each not in present), ",")
    shares = {each: even.share for each in present if (even := _most_even(sample, each)).width > 1}
    if not shares:
        return " " if spaces.is_table(sample) else ","
    best = max(shares, key=shares.__getitem__)
    return " " if spaces.outrank(best, shares[best], sample) else best


def _most_even(sample: list[str], delimiter: str) -> Evenness:
    """Under any way of quoting that the file may have."""
    ways, text = [rows_of(sample, delimiter)], "".join(sample)
    if '\\"' in text:
        ways.append(rows_of(sample, delimiter, escapechar="\\"))
    if "'" in text:
        ways.append(quotes.single_quoted_rows(sample, delimiter))
    if delimiter in quotes.OFTEN_UNQUOTED and '"' in text:
        unquoted = rows_of(sample, delimiter, quoting=csv.QUOTE_NONE)
        ways += [unquoted] if evenness(unquoted).share == 1 else []
    return max(map(evenness, ways), key=Evenness.rank)
