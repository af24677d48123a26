"""The pictures' labels: the names of their folders, or what a CSV file gives for each."""

import csv
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np

from riskmin.service.data.formats.files import read_text, unpacked
from riskmin.service.data.formats.images.archive import path_parts
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, about
from riskmin.solvers.core.results import Notice

_SPLIT = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(ing|id|idation)?(set|data|images)?(?![a-z])")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# A folder with only such files describes the pictures, and is no class.
_NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".html", ".py", ".ipynb")
_NO_LABELS = Notice(
    "no_labels",
    "With neither a folder for each class nor a `labels` file, these pictures serve only to predict.",
)


def labels_of(names: list[str], others: list[str], source: Source) -> tuple[np.ndarray | None, list[Notice]]:
    """`others` are the zip's files that are not read."""
    others = [name for name in others if not name.lower().endswith(_NOTES)]
    if source.labels is None:
        try:
            folders = _folders(names)
        except InvalidInput as error:
            if not source.like_shape:
                raise
            # A model's new pictures may be kept in any way, as it needs no labels to predict.
            return None, [Notice(_NO_LABELS.code, f"These pictures serve only to predict. {error.message}")]
        if folders or not source.like_shape:
            _check_no_folder_is_lost(names, others)
        return (_typed(folders, source.limits), []) if folders else (None, [_NO_LABELS])
    with about("labels"):
        labels, warnings = _matched(names, others, _lines(source.labels, source))
    return _typed(labels, source.limits), warnings


def as_strings(texts: list[str], limits: Limits) -> np.ndarray:
    limits.check_unpacked(4 * len(texts) * max(map(len, texts)))  # each is padded to the longest
    return np.array(texts)


def _typed(labels: list[str], limits: Limits) -> np.ndarray:
    """Numbers only where that loses nothing, so 007 stays text."""
    if all(map(_WHOLE_NUMBER.fullmatch, set(labels))):
        return np.array(list(map(int, labels)))
    return as_strings(labels, limits)


def _folders(names: list[str]) -> list[str] | None:
    """Each picture's, below those that hold them all. None if they are all in one."""
    paths = [name.split("/")[:-1] for name in names]
    outer = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))
    depths = {len(path) - outer: name for path, name in zip(paths, names, strict=True)}
    if set(depths) == {0}:
        return None
    advice = "Send one folder that holds a folder of pictures for each class, or send a `labels` file."
    tops = sorted({path[outer] for path in paths if len(path) > outer})
    splits = {(found := _SPLIT.search(top.lower())) and found[1] for top in tops}
    if len(splits) > 1 and None not in splits:
        raise InvalidInput(
            "bad_folders",
            f"The folders {show_all(tops)} look like parts of a dataset, and not like classes. Upload each "
            "by itself. If they are classes, send a `labels` file.",
        )
    if max(depths) > 1:
        example = show(depths[max(depths)])
        raise InvalidInput("bad_folders", f"{example} lies too deep to tell its class. {advice}")
    if 0 in depths:
        raise InvalidInput(
            "bad_folders", f"{show(depths[0])} is in no class's folder, as others are. {advice}"
        )
    return [path[outer] for path in paths]


def _check_no_folder_is_lost(names: list[str], others: list[str]) -> None:
    """Of those beside the pictures' folders, which all have one parent."""
    folders = {tuple(name.split("/")[:-1]) for name in names}
    depth, parent = len(some := min(folders)), some[:-1]
    lost = {}
    for name in others:
        path = tuple(name.split("/")[:-1])
        if len(path) >= depth > 0 and path[: depth - 1] == parent and path[:depth] not in folders:
            lost[path[depth - 1]] = name
    _refuse_lost(lost)


def _refuse_lost(files: dict[str, str]) -> None:
    """`files` has one for each class that has no picture."""
    if files:
        raise InvalidInput(
            "unreadable_class",
            f"No file of the class {show_all([*files])} is a picture that riskmin reads: it has only such as "
            f"{show_all([*files.values()])}. Save them as PNG or JPEG, or take them out.",
        )


def _lines(file: Path, source: Source) -> Iterator[tuple[int, str, str]]:
    """Each one's number, file name and label."""
    with unpacked(file, source.limits) as path:
        text = read_text(path, source.options.encoding)
    first = next(line for line in text.lines() if line.strip()).decode()
    try:
        delimiter = next(
            (each for each in "\t;," if len(next(csv.reader([first], delimiter=each))) == 2), ","
        )
        records = csv.reader(map(bytes.decode, text.lines()), delimiter=delimiter, skipinitialspace=True)
        for record in records:
            if not any(cells := [cell.strip() for cell in record]):
                continue
            if len(cells) != 2 or not all(cells):
                message = f"Line {records.line_num} must have two cells: a file's name, and then its label."
                raise InvalidInput("bad_labels", message)
            yield records.line_num, cells[0], cells[1]
    except csv.Error as error:
        raise InvalidInput("bad_labels", f"the file is not valid CSV: {error}.") from None


class _Paths:
    """The pictures' paths, read backwards and sorted, so that those which end alike stand together."""

    def __init__(self, names: list[str]) -> None:
        self._paths = sorted(
            ((spelling, *folders), row)
            for row, (own, *folders) in enumerate(name.split("/")[::-1] for name in names)
            for spelling in (own, own.rpartition(".")[0])
        )
        self._depths = {len(path) for path, _ in self._paths}

    def rows_of(self, name: str) -> list[int]:
        """The first few. A name may lack a picture's first folders and its ending, or have more folders."""
        wanted = tuple(path_parts(name)[::-1] or [""])
        rows = [row for path, row in self._from(wanted) if path[: len(wanted)] == wanted]
        for shorter in (wanted[:depth] for depth in self._depths if depth < len(wanted)):
            rows += [row for path, row in self._from(shorter) if path == shorter]
        return rows

    def _from(self, path: tuple[str, ...]) -> list[tuple[tuple[str, ...], int]]:
        start = bisect_left(self._paths, (path, 0))
        return self._paths[start : start + 2]


def _matched(
    names: list[str], others: list[str], lines: Iterator[tuple[int, str, str]]
) -> tuple[list[str], list[Notice]]:
    paths, labels, unknown = _Paths(names), dict[int, str](), []
    other_paths, unread = _Paths(others), {}
    for count, (line, name, label) in enumerate(lines):
        rows = paths.rows_of(name)
        rows = [row for row in rows if names[row] == name] or rows
        if len(rows) > 1:
            both = show_all([names[row] for row in rows[:2]])
            raise InvalidInput("bad_labels", f"Line {line}: {show(name)} fits {both}. Give its whole path.")
        if rows and labels.setdefault(rows[0], label) != label:
            raise InvalidInput("bad_labels", f"Line {line}: {show(name)} has another label further up.")
        if not rows and (found := other_paths.rows_of(name)):
            unread[label] = others[found[0]]
        elif not rows and count:  # the first line may be a header
            unknown.append(name)
    classes = set(labels.values())
    _refuse_lost({label: name for label, name in unread.items() if label not in classes})
    if lacking := [name for row, name in enumerate(names) if row not in labels]:
        raise InvalidInput(
            "missing_label",
            f"no line names {len(lacking)} of the {len(names)} pictures: {show_all(lacking)}.",
        )
    message = f"`labels` names files that the zip lacks, {len(unknown)} in all: {show_all(unknown)}."
    return [labels[row] for row in range(len(names))], [Notice("unused_labels", message)] * bool(unknown)
