"""Which files of a folder hold its rows, and what the names of its partitions say of them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from riskmin.service.data.datasets.building.files import File
from riskmin.service.data.datasets.importing import table_logs
from riskmin.service.data.datasets.importing.name_order import name_order
from riskmin.service.data.datasets.importing.tree import Parts, Tree, is_partition, needs_export, text_of
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput, UserError

_CLUTTER = (".crc", "_$folder$", "thumbs.db", "desktop.ini")
_OF_COPY = re.compile(r"(\.gz|\.bak|~)$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def shards_in(tree: Tree, folder: Parts) -> list[File]:
    """In the order of their names."""
    around = list(_around(tree, folder))
    for outer, names in around:
        if (logged := table_logs.current_files(tree, outer, names, folder)) is not None:
            files = logged
            break
    else:
        files = dict(_walk(tree, folder))
        for outer, names in around[1:]:
            _refuse_other_tables(tree, outer, names)
            _refuse_unfinished(tree, outer, names, files)
    shards = [_placed(shard, path[len(folder) :]) for path, shard in files.items() if shard.size]
    if not shards:
        raise InvalidInput("no_rows", "The folder holds no file with data.")
    shards.sort(key=lambda shard: name_order(shard.name))
    known = {shard.name for shard in shards}
    for shard in shards:
        if (original := _OF_COPY.sub("", shard.name)) != shard.name and original in known:
            raise InvalidInput(
                "repeated_shard",
                f"{show(shard.name)} is named as a copy of {show(original)}, whose rows would count twice. "
                "Move one away, or rename it if it holds other rows.",
            )
        if list(dict(shard.partition)) != list(dict(shards[0].partition)):
            raise InvalidInput(
                "shards_differ",
                f"{show(shards[0].name)} and {show(shard.name)} are not partitioned by the same columns. "
                "Move away the one that does not belong to the table.",
            )
    return shards


def _around(tree: Tree, folder: Parts) -> Iterator[tuple[Parts, list[str]]]:
    """The folder, and those of which it may be a part, as far as they can be listed."""
    yield folder, tree.names(folder)
    with suppress(UserError, PermissionError):
        while folder and (is_partition(folder[-1]) or folder[-1] == "data"):  # which is Iceberg's
            folder = folder[:-1]
            yield folder, tree.names(folder)


def _walk(tree: Tree, folder: Parts) -> Iterator[tuple[Parts, File]]:
    names, files = tree.names(folder), dict[Parts, File]()
    if table_logs.has_log(names):
        raise InvalidInput(
            "nested_folder", f"The folder {show(folder[-1])} is a table of its own. Give its address."
        )
    _refuse_other_tables(tree, folder, names)
    for name in sorted(filter(_may_be_data, _committed(tree, folder, names))):
        path = (*folder, name)
        if shard := tree.file(path):
            files |= {} if name.startswith("_") else {path: shard}
        elif is_partition(name) and name not in folder:  # else a link may lead round in a circle
            files.update(_walk(tree, path))
        else:
            raise InvalidInput(
                "nested_folder",
                f"The folder holds the folder {show(name)}, which is no partition such as year=2024. "
                "Move it away, or give the address of a folder that holds only shards.",
            )
    _refuse_unfinished(tree, folder, names, files)
    yield from files.items()


def _may_be_data(name: str) -> bool:
    """Not what Spark, Hadoop and file managers leave beside the shards."""
    is_hidden = name.startswith(".") or (name.startswith("_") and not is_partition(name))
    return not (is_hidden or name.lower().endswith(_CLUTTER))


def _refuse_other_tables(tree: Tree, folder: Parts, names: list[str]) -> None:
    stale = "whose files may hold deleted rows and old versions of rows"
    if any(name.startswith(".hoodie") for name in names):
        raise needs_export(f"The folder belongs to a Hudi table, {stale}")
    if "metadata" in names:
        inner = []
        with suppress(UserError):
            inner = tree.names((*folder, "metadata"))
        if any(".metadata.json" in name for name in inner):
            raise needs_export(f"The folder belongs to an Iceberg table, {stale}")


def _refuse_unfinished(tree: Tree, folder: Parts, names: list[str], files: dict[Parts, File]) -> None:
    if copying := [name for name in names if name.endswith("._COPYING_")]:
        raise _unfinished(f"Hadoop has left {show(copying[0])}")
    if "_temporary" in names:
        ended = tree.file((*folder, "_SUCCESS")) if "_SUCCESS" in names else None
        if not ended or any(shard.modified > ended.modified for shard in files.values()):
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
        with table_logs.understood("Databricks"):
            commit = json.loads(text_of(tree, (*folder, f"_committed_{job}")))
            gone.update(
                commit["removed"], {name for name in names if f"-tid-{job}-" in name} - {*commit["added"]}
            )
    return [name for name in names if name not in gone]


def _placed(shard: File, path: Parts) -> File:
    pairs = (name.partition("=") for name in path[:-1])
    partition = tuple(
        (unquote(key), None if value == _NO_VALUE else unquote(value)) for key, _, value in pairs
    )
    return shard._replace(name="/".join(path), partition=partition)


def _unfinished(sign: str) -> UserError:
    return InvalidInput(
        "unfinished_folder",
        f"The job that writes this folder still runs, or has failed: {sign}. So rows may be lacking. "
        "Wait for it to end, or write the table to a new folder and give that address.",
    )
