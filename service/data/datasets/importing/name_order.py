"""The order of files, wherever their names decide which rows come first."""

import re

_NUMBER = re.compile(r"[0-9]+")


def name_order(name: str) -> tuple[str, str]:
    """A sort key by which `part-2` comes before `part-10`."""

    def with_length(number: re.Match[str]) -> str:
        digits = number[0].lstrip("0")
        return f"{len(digits):05}{digits}"

    return _NUMBER.sub(with_length, name), name
