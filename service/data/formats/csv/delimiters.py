"""Which delimiter a file has."""

import csv
from collections.abc import Sequence
from typing import Any

from riskmin.service.data.formats.csv import quotes, single_quotes, spaces
from riskmin.service.data.formats.csv.sample import Fit, fit_of, records_of
from riskmin.service.data.messages import show
from riskmin.service.data.options import ReadOptions
from riskmin.service.errors import InvalidInput

# Of those that fit equally well the first wins: commas also occur inside numbers and text.
DELIMITERS = ("\t", ";", "|", ",")
TAB_SPELLINGS = ("\\t", "tab")


def given_delimiter(options: ReadOptions) -> str | None:
    given = options.delimiter
    if given in TAB_SPELLINGS or (given is None and options.format == "tsv"):
        return "\t"
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InvalidInput("bad_option", f'delimiter: give one ASCII character or "tab", not {show(given)}.')
    return given


def find_delimiter(sample: list[str], known_names: Sequence[str]) -> str:
    present = [each for each in DELIMITERS if any(each in line for line in sample)]
    if sample and sample[0].strip() in known_names:  # one column, so nothing that its cells hold cuts them
        return next((each for each in reversed(DELIMITERS) if each not in present), ",")
    fits = {delimiter: _fit(sample, delimiter) for delimiter in present}
    splitting = [delimiter for delimiter, fit in fits.items() if fit.width > 1]
    if splitting:
        best = max(splitting, key=lambda delimiter: fits[delimiter].share)
        if not spaces.outranks(best, sample):
            return best
        spaced = spaces.find_spacing(sample).fit
        return " " if spaced.width > 1 and spaced.share >= fits[best].share else best
    return " " if spaces.is_table(sample) else ","


def _fit(sample: list[str], delimiter: str) -> Fit:
    """The best under any way of quoting that the file may have."""
    ways: list[dict[str, Any]] = [{}]
    if any('\\"' in line for line in sample):
        ways.append({"escapechar": "\\"})
    fits = [fit_of(record.cells for record in records_of(sample, delimiter, **way)) for way in ways]
    if any("'" in line for line in sample):
        marked = single_quotes.marked(sample, delimiter)
        fits.append(fit_of(record.cells for record in records_of(marked, delimiter)))
    if delimiter in quotes.OFTEN_UNQUOTED and any('"' in line for line in sample):
        unquoted = fit_of(record.cells for record in records_of(sample, delimiter, quoting=csv.QUOTE_NONE))
        fits += [unquoted] if unquoted.share == 1 else []
    return max(fits, key=lambda fit: (fit.width > 1, fit.share))
