"""Tables whose log says which of their files count: those of Delta Lake, and of Spark's streaming."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from riskmin.service.data.datasets.building.files import File, blaming
from riskmin.service.data.datasets.importing.tree import Parts, Tree, is_partition, needs_export, text_of
from riskmin.service.data.formats import parquet
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import NotFound

_DELTA, _STREAM = "_delta_log", "_spark_metadata"
# The first two change nothing until they are used, which is looked for.
_KNOWN_FEATURES = {"deletionVectors", "columnMapping", "timestampNtz", "typeWidening", "vacuumProtocolCheck"}


def has_log(names: list[str]) -> bool:
    return _DELTA in names or _STREAM in names


def current_files(tree: Tree, table: Parts, names: list[str], within: Parts) -> dict[Parts, File] | None:
    """Those in the folder `within`. None if `table`, which holds `names`, has no log."""
    if not has_log(names):
        return None
    title, log, read = (
        ("Delta Lake", _DELTA, _of_delta) if _DELTA in names else ("Spark", _STREAM, _of_stream)
    )
    with understood(title):
        paths = [(*table, *path) for path in read(tree, (*table, log))]
    files = {}
    for path in paths:
        if path[: len(within)] == within:
            try:
                shard = tree.file(path)
            except NotFound:
                shard = None
            if shard is None or not shard.size:
                raise needs_export(f"The {title} log lists {show(path[-1])}, which is lost or empty")
            files[path] = shard
    return files


@contextmanager
def understood(title: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, NotFound):
        raise needs_export(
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
        _version, *lines = text_of(tree, (*log, name)).splitlines()
        for line in lines:
            # The path is absolute, and the table may have been moved since.
            *folders, file = unquote(json.loads(line)["path"]).split("/")
            inner = list(takewhile(is_partition, reversed(folders)))[::-1]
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
        raise needs_export(f"The Delta Lake table uses {show_all(sorted(used))}, which riskmin does not read")
    paths = [tuple(path.split("/")) for path in added]
    for *folders, _ in paths:
        keys = [unquote(name.partition("=")[0]) if is_partition(name) else None for name in folders]
        if keys != about["partitionColumns"]:
            raise needs_export("The Delta Lake table keeps files outside the folders of its partitions")
    return paths


def _actions(tree: Tree, path: Parts) -> list[dict[str, Any]]:
    if path[-1].endswith(".parquet") and (checkpoint := tree.file(path)):
        with blaming(checkpoint), checkpoint.opened() as local:
            return parquet.records(local, ["add.path", "add.deletionVector", "metaData", "protocol"])
    return [json.loads(line) for line in text_of(tree, path).split("\n") if line.strip()]
