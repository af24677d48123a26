"""Cutting a line of an ARFF file into words, quoted strings, commas and braces."""

import re

from riskmin.service.errors import InvalidInput

_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[,{}]|[^\s,{}]+""")
_CLOSED = re.compile(r"""(['"]).*\1""")
_ESCAPE = re.compile(r"""\\([\\'"%nrt])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def tokens_of(line: str) -> list[str]:
    """Without a comment. Quoted ones keep their quotes."""
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def between_commas(tokens: list[str]) -> list[list[str]]:
    """A comma at the end parts nothing."""
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return groups if groups[-1] else groups[:-1]


def values_of(tokens: list[str], line: int) -> list[str]:
    """Commas part them or, if there are none, spaces do."""
    if "," not in tokens:
        return [value_of([token], line) for token in tokens]
    return [value_of(group, line) for group in between_commas(tokens)]


def value_of(tokens: list[str], line: int) -> str:
    if not tokens or tokens[0][0] not in "'\"":
        return " ".join(tokens)
    if len(tokens) > 1 or not _CLOSED.fullmatch(tokens[0]):
        raise InvalidInput("open_quote", f"Line {line} opens a quote that does not close at its value's end.")
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), tokens[0][1:-1]).strip()
