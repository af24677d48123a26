"""Which files of a folder hold its rows, and what the names of its partitions say of them.

Delta Lake, Spark's streaming and Databricks keep a log of which files count.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, Protocol
from urllib.parse import unquote

from riskmin.service.data.datasets.building.files import File, blaming
from riskmin.service.data.formats import parquet
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput, NotFound, UserError

_CLUTTER = (".crc", "_$folder$", "thumbs.db", "desktop.ini")
_OF_COPY = re.compile(r"(\.gz|\.bak|~)$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DELTA, _STREAM = "_delta_log", "_spark_metadata"
# The first two change nothing until they are used, which is looked for.
_KNOWN_FEATURES = {"deletionVectors", "columnMapping", "timestampNtz", "typeWidening", "vacuumProtocolCheck"}

Parts = tuple[str, ...]  # of a path


class Tree(Protocol):
    """A disk or a bucket."""

    def names(self, folder: Parts) -> list[str]: ...

    def file(self, path: Parts) -> File | None:
        """None for a folder."""


def files_in(tree: Tree, folder: Parts) -> list[File]:
    """In the order of their names."""
    around = list(_around(tree, folder))
    if logged := [(outer, names) for outer, names in around if _DELTA in names or _STREAM in names]:
        files = dict(_logged_files(tree, *logged[0], folder))
    else:
        files = _walk(tree, folder)
        for outer, names in around[1:]:
            _refuse_other_tables(tree, outer, names)
            _refuse_unfinished(tree, outer, names, files)
    found = [_placed(file, path[len(folder) :]) for path, file in files.items() if file.size]
    if not found:
        raise InvalidInput("no_rows", "The folder holds no file with data.")
    # With its numbers padded, part-2 comes before part-10.
    found.sort(key=lambda file: (re.sub("[0-9]+", lambda digits: digits[0].zfill(64), file.name), file.name))
    known = {file.name for file in found}
    for file in found:
        if (original := _OF_COPY.sub("", file.name)) != file.name and original in known:
            raise InvalidInput(
                "repeated_shard",
                f"{show(file.name)} is named as a copy of {show(original)}, whose rows would count twice. "
                "Move one away, or rename it if it holds other rows.",
            )
        if list(dict(file.partition)) != list(dict(found[0].partition)):
            raise InvalidInput(
                "shards_differ",
                f"{show(found[0].name)} and {show(file.name)} are not partitioned by the same columns. "
                "Move away the one that does not belong to the table.",
            )
    return found


def _around(tree: Tree, folder: Parts) -> Iterator[tuple[Parts, list[str]]]:
    """The folder, and those of which it may be a part, as far as they can be listed."""
    yield folder, tree.names(folder)
    with suppress(UserError, PermissionError):
        while folder and (_is_partition(folder[-1]) or folder[-1] == "data"):  # which is Iceberg's
            folder = folder[:-1]
            yield folder, tree.names(folder)


def _walk(tree: Tree, folder: Parts) -> dict[Parts, File]:
    names, files = tree.names(folder), dict[Parts, File]()
    if _DELTA in names or _STREAM in names:
        raise InvalidInput(
            "nested_folder", f"The folder {show(folder[-1])} is a table of its own. Give its address."
        )
    _refuse_other_tables(tree, folder, names)
    for name in sorted(filter(_may_be_data, _committed(tree, folder, names))):
        path = (*folder, name)
        if file := tree.file(path):
            files |= {} if name.startswith("_") else {path: file}
        elif _is_partition(name) and name not in folder:  # else a link may lead round in a circle
            files |= _walk(tree, path)
        else:
            raise InvalidInput(
                "nested_folder",
                f"The folder holds the folder {show(name)}, which is no partition such as year=2024. "
                "Move it away, or give the address of a folder that holds only shards.",
            )
    _refuse_unfinished(tree, folder, names, files)
    return files


def _may_be_data(name: str) -> bool:
    """Not what Spark, Hadoop and file managers leave beside the shards."""
    is_hidden = name.startswith(".") or (name.startswith("_") and not _is_partition(name))
    return not (is_hidden or name.lower().endswith(_CLUTTER))


def _refuse_other_tables(tree: Tree, folder: Parts, names: list[str]) -> None:
    stale = "whose files may hold deleted rows and old versions of rows"
    if any(name.startswith(".hoodie") for name in names):
        raise _needs_export(f"The folder belongs to a Hudi table, {stale}")
    inner = []
    with suppress(UserError):
        inner = tree.names((*folder, "metadata")) if "metadata" in names else []
    if any(".metadata.json" in name for name in inner):
        raise _needs_export(f"The folder belongs to an Iceberg table, {stale}")


def _refuse_unfinished(tree: Tree, folder: Parts, names: list[str], files: dict[Parts, File]) -> None:
    if copying := [name for name in names if name.endswith("._COPYING_")]:
        raise _unfinished(f"Hadoop has left {show(copying[0])}")
    if "_temporary" in names:
        ended = tree.file((*folder, "_SUCCESS")) if "_SUCCESS" in names else None
        if not ended or any(file.modified > ended.modified for file in files.values()):
            raise _unfinished("it has left _temporary, and no _SUCCESS after its last file")


def _committed(tree: Tree, folder: Parts, names: list[str]) -> list[str]:
    """Databricks marks each job's start and end, and leaves replaced files in place until a VACUUM."""
    started, ended = (
        {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
        for prefix in ("_started_", "_committed_")
    )
    if unfinished := sorted(started - ended):
        raise _unfinished(f"there is no _committed_ file for the Databricks job {show_all(unfinished)}")
    gone: set[str] = set()
    for job in ended:
        with _understood("Databricks"):
            commit = json.loads(_text_of(tree, (*folder, f"_committed_{job}")))
            gone.update(
                commit["removed"], {name for name in names if f"-tid-{job}-" in name} - {*commit["added"]}
            )
    return [name for name in names if name not in gone]


def _placed(file: File, path: Parts) -> File:
    pairs = (name.partition("=") for name in path[:-1])
    partition = tuple(
        (unquote(key), None if value == _NO_VALUE else unquote(value)) for key, _, value in pairs
    )
    return file._replace(name="/".join(path), partition=partition)


def _unfinished(sign: str) -> UserError:
    return InvalidInput(
        "unfinished_folder",
        f"The job that writes this folder still runs, or has failed: {sign}. So rows may be lacking. "
        "Wait for it to end, or write the table to a new folder and give that address.",
    )


def _logged_files(tree: Tree, table: Parts, names: list[str], within: Parts) -> Iterator[tuple[Parts, File]]:
    """Those in the folder `within`, by the log among the `names` that `table` holds."""
    title, log, read = (
        ("Delta Lake", _DELTA, _of_delta) if _DELTA in names else ("Spark", _STREAM, _of_stream)
    )
    with _understood(title):
        paths = [(*table, *path) for path in read(tree, (*table, log))]
    for path in (path for path in paths if path[: len(within)] == within):
        try:
            file = tree.file(path)
        except NotFound:
            file = None
        if file is None or not file.size:
            raise _needs_export(f"The {title} log lists {show(path[-1])}, which is lost or empty")
        yield path, file


@contextmanager
def _understood(title: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, NotFound):
        raise _needs_export(
            f"The folder has a {title} log of which files count, but it is incomplete or of an unknown kind"
        ) from None


def _since_summary(names: list[str], summary: str, commit: str) -> list[str]:
    """The last file that sums up the log, and every commit after it. The patterns capture a version."""
    summaries, commits = (
        {int(found[1]): name for name in names if (found := re.fullmatch(pattern, name))}
        for pattern in (summary, commit)
    )
    start = max(summaries, default=-1)
    later = [commits[version] for version in range(start + 1, max([*commits, *summaries], default=0) + 1)]
    return [summaries[start], *later] if summaries else later


def _of_stream(tree: Tree, log: Parts) -> set[Parts]:
    paths = set()
    for name in _since_summary(tree.names(log), r"([0-9]+)\.compact", r"([0-9]+)"):
        _version, *lines = _text_of(tree, (*log, name)).splitlines()
        for line in lines:
            # The path is absolute, and the table may have been moved since.
            *folders, file = unquote(json.loads(line)["path"]).split("/")
            inner = list(takewhile(_is_partition, reversed(folders)))[::-1]
            while inner and inner[0] in log:
                del inner[0]
            paths.add((*inner, file))
    return paths


def _of_delta(tree: Tree, log: Parts) -> list[Parts]:
    added: dict[str, dict[str, Any]] = {}
    latest: dict[str, Any] = {}  # action of each kind
    for name in _since_summary(tree.names(log), r"([0-9]{20})\.checkpoint\.parquet", r"([0-9]{20})\.json"):
        actions = [pair for line in _actions(tree, (*log, name)) for pair in line.items() if pair[1]]
        latest.update(actions)
        for kind, action in actions:  # first, since one commit may remove a file and add it again
            if kind == "remove":
                added.pop(unquote(action["path"]), None)
        added |= {unquote(action["path"]): action for kind, action in actions if kind == "add"}
    about = latest["metaData"]
    used = set(latest["protocol"].get("readerFeatures") or ()) - _KNOWN_FEATURES
    if dict(about.get("configuration") or ()).get("delta.columnMapping.mode", "none") != "none":
        used.add("columnMapping")
    if any(action.get("deletionVector") for action in added.values()):
        used.add("deletionVectors")
    if used:
        raise _needs_export(
            f"The Delta Lake table uses {show_all(sorted(used))}, which riskmin does not read"
        )
    paths = [tuple(path.split("/")) for path in added]
    for *folders, _ in paths:
        keys = [unquote(name.partition("=")[0]) if _is_partition(name) else None for name in folders]
        if keys != about["partitionColumns"]:
            raise _needs_export("The Delta Lake table keeps files outside the folders of its partitions")
    return paths


def _actions(tree: Tree, path: Parts) -> list[dict[str, Any]]:
    if path[-1].endswith(".parquet") and (checkpoint := tree.file(path)):
        with blaming(checkpoint), checkpoint.opened() as local:
            return parquet.records(local, ["add.path", "add.deletionVector", "metaData", "protocol"])
    return [json.loads(line) for line in _text_of(tree, path).split("\n") if line.strip()]


def _text_of(tree: Tree, path: Parts) -> str:
    if (file := tree.file(path)) is None:
        return ""
    with file.opened() as local:
        return local.read_text("utf-8")


def _is_partition(name: str) -> bool:
    return name.find("=") > 0


def _needs_export(cause: str) -> UserError:
    return InvalidInput(
        "unsupported_table",
        f"{cause}. Export the table's rows to a new folder as plain Parquet, and give that address.",
    )
