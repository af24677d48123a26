"""The storage of an alias's log, below HTTP."""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import unpack_archive

import hypothesis
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from obstore.store import LocalStore
from sqlalchemy import delete, insert, select, text

from riskmin.service.backend import Backend
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import ReadOptions
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.store import bucket, tables
from riskmin.service.store.log import segments
from riskmin.service.store.log.segment import DAY
from riskmin.service.store.migrate import migrate
from tests.support import backends
from tests.support.logs import age
from tests.support.needs import needs
from tests.support.record_release import RELEASES

TWINS = ["plumless", "buckeroo"]  # which have one CRC-32
BOTH = pytest.mark.parametrize("settings", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def settings(settings, request, monkeypatch, tmp_path):
    kind = getattr(request, "param", "sqlite")
    if kind == "postgresql":
        needs("postgresql")
        settings.database_url = backends.new_database(request.getfixturevalue("postgres"))
    if kind == "bucket":
        monkeypatch.setattr(bucket, "connect", lambda _: LocalStore(tmp_path / "bucket", mkdir=True))
        settings.storage_url = "s3://riskmin"
    return settings


@pytest.fixture
def other(backend, settings):
    """As another process would be. With a bucket, it has a cache of its own."""
    own = {"data_dir": settings.data_dir / "other", "database_url": str(backend.engine.url)}
    other = Backend(settings.model_copy(update=own if settings.storage_url else {}))
    yield other
    other.engine.dispose()


@pytest.fixture
def log(backend):
    model = {"job_id": "", "dataset_id": "", "blob_key": "", "description": {}, "metrics": {}}
    with backend.engine.begin() as connection:
        connection.execute(insert(tables.models).values(id="model_1", **model))
    backend.aliases.move("live", None, "model_1")
    return keep(backend, 10)


def keep(backend, days, alias="live"):
    backend.logs.configure(alias, {"key": None, "days": days, "share": 1})
    return backend.logs.find(alias)


def append(backend, log, ids, days_ago=1.0, model_id="model_1"):
    times = np.full(len(ids), time.time()) - np.multiply(days_ago, DAY)
    rows = pa.table({"id": ids, "time": times, "instance": [f"<{id}>" for id in ids]})
    return backend.logs.append(log, model_id, {"model": model_id}, rows)


def stored(backend, log):
    """Each row's id and label."""
    pairs = (
        zip(each.table["id"].to_pylist(), each.labels.tolist(), strict=True)
        for each in backend.logs.segments(log)
    )
    return sorted((pair for own in pairs for pair in own), key=repr)


def test_it_agrees_with_a_plain_list(backend, log, monkeypatch):
    needs("time")
    monkeypatch.setattr(segments, "MOST_ROWS", 4)
    monkeypatch.setattr("os.fsync", lambda _: None)
    ids = st.sampled_from([*TWINS, "17", "017", "\u00e9\0"])
    labels = st.sampled_from([None, 1, True, "1", 1.5, ["a", "b"], []])

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.start_again()

        @rule()
        def start_again(self):
            backend.aliases.delete("live")
            backend.aliases.move("live", None, "model_1")
            self.log, self.rows = keep(backend, 3), []

        @rule(new=st.lists(st.tuples(ids, st.sampled_from([0, 0.9, 1.1, 1.8, 1.95])), min_size=1, max_size=6))
        def append(self, new):
            for model_id in ("model_1", "model_2", "model_1"):
                append(backend, self.log, [id for id, _ in new], [days for _, days in new], model_id)
                self.rows += [{"id": id, "age": days, "model": model_id, "label": None} for id, days in new]

        @rule(given=st.dictionaries(ids, labels))
        def label(self, given):
            self.expire()
            assert backend.logs.label(self.log, given) == given.keys() & {row["id"] for row in self.rows}
            self.rows = [row | {"label": given.get(row["id"], row["label"])} for row in self.rows]

        @rule(gone=st.none() | st.lists(ids, max_size=2))
        def erase(self, gone):
            backend.logs.erase(self.log, gone)
            self.rows = [row for row in self.rows if gone is not None and row["id"] not in gone]

        @rule()
        def wait_a_day(self):
            age(backend.engine, 1)
            self.rows = [row | {"age": row["age"] + 1} for row in self.rows]

        @rule(days=st.sampled_from([1, 1.85, 3]))
        def change_the_retention(self, days):
            self.log = keep(backend, days)

        @rule()
        def tidy(self):
            backend.logs.tidy()
            with backend.engine.connect() as connection:
                keys = set(connection.scalars(select(tables.segments.c.blob_key)))
            assert {f"logs/{path.name}" for path in backend.settings.data_dir.glob("logs/*")} == keys

        def expire(self):
            self.rows = [row for row in self.rows if row["age"] < self.log.days]

        @invariant()
        def agrees(self):
            self.expire()
            found = Counter()
            for segment in backend.logs.segments(self.log):
                ages = ((time.time() - segment.times) / DAY).round(2).tolist()
                for row, days, label in zip(
                    segment.table.to_pylist(), ages, segment.labels.tolist(), strict=True
                ):
                    found[row["id"], row["instance"], days, segment.about["model"], repr(label)] += 1
            assert found == Counter(
                (row["id"], f"<{row['id']}>", round(row["age"], 2), row["model"], repr(row["label"]))
                for row in self.rows
            )

    limits = {"max_examples": 8, "stateful_step_count": 25, "deadline": None, "database": None}
    limits |= {"derandomize": True, "suppress_health_check": list(hypothesis.HealthCheck)}
    run_state_machine_as_test(Machine, settings=hypothesis.settings(**limits))


def test_a_range_of_time_has_its_rows_and_their_labels(backend, log):
    ages = np.linspace(3, 1, 600)
    append(backend, log, [str(at) for at in range(600)], ages)
    backend.logs.label(log, {str(at): at for at in range(600)})  # more labels than a byte can tell apart
    since, until = time.time() - 2.6 * DAY, time.time() - 1.3 * DAY
    found = backend.logs.segments(log, since, until)
    assert [label for each in found for label in each.labels.tolist()] == list(range(120, 510))


def test_a_steady_trickle_leaves_few_files(backend, log):
    for at in range(20):
        append(backend, log, [str(at)], days_ago=-1)  # so that the day is not over, even at midnight
        backend.logs.tidy()
    assert len(list(backend.logs.segments(log))) < 10 and len(stored(backend, log)) == 20


@BOTH
def test_what_another_process_does_during_a_change_is_kept(backend, other, log, monkeypatch):
    actions = {
        "merge": lambda each: each.logs.tidy(),
        "label a": lambda each: each.logs.label(log, {"a": "yes"}),
        "erase b": lambda each: each.logs.erase(log, ["b"]),
        "erase c": lambda each: each.logs.erase(log, ["c"]),
        "append": lambda each: append(each, log, ["e"]),
    }
    lock, waiting = backend.logs._segments._locked, []

    def lock_too_late(*arguments):
        while waiting:
            actions[waiting.pop()](other)
        return lock(*arguments)

    monkeypatch.setattr(backend.logs._segments, "_locked", lock_too_late)
    for both in ((first, second) for first in actions for second in actions):
        append(backend, log, ["a", "b", "c"])
        append(backend, log, ["d"])
        waiting.append(both[1])
        actions[both[0]](backend)
        labels = {id: "yes" if f"label {id}" in both else None for id in "abcd" if f"erase {id}" not in both}
        expected = [*labels.items(), *[("e", None)] * both.count("append")]
        assert not waiting and stored(backend, log) == expected, both
        other.logs.erase(log)
        assert not list(backend.settings.data_dir.glob("logs/*"))


@BOTH
def test_processes_work_on_one_log_at_once(backend, other, log):
    needs("time")

    def work(each, name):
        for at in range(6):
            append(each, log, [f"{name}{at}", f"erased {name}"])
            assert each.logs.label(log, {f"{name}{at}": at})
            each.logs.tidy()
            assert each.logs.erase(log, [f"erased {name}"]) == 1
            assert [id for id, _ in stored(each, log) if id[0] == name] == [
                f"{name}{n}" for n in range(at + 1)
            ]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [backend, other, other], "abc"))
    assert stored(backend, log) == [(f"{name}{at}", at) for name in "abc" for at in range(6)]


@BOTH
def test_settling_waits_for_the_rows_of_other_processes(backend, other, log):
    held = []
    other.logs.writers.start(lambda: held and append(other, log, [held.pop()]))
    backend.logs.settle()
    with backend.engine.connect() as connection:  # a process that logs nothing leaves the database alone
        assert not connection.execute(tables.log_writers.select()).all()
    other.logs.writers.enlist()
    held.append("a")
    backend.logs.settle()
    assert backend.logs.label(log, {"a": 1}) == {"a"}
    held.append("b")
    assert backend.logs.erase(log, ["b"]) == 1
    held.append("c")
    other.logs.writers.stop()
    assert stored(backend, log) == [("a", 1), ("c", None)] and backend.logs.writers.settle()


def test_a_stalled_process_cannot_bring_back_an_erased_row(backend, other, log):
    with backend.engine.begin() as connection:
        connection.execute(insert(tables.log_writers).values(id="stalled", asked=0, done=0, seen_at=0))
    backend.logs.erase(log, ["old"])
    assert append(other, log, ["old", "new"], days_ago=[0.001, 0]) == 1
    assert stored(backend, log) == [("new", None)]


def test_an_alias_that_is_made_again_has_a_new_log(backend, log):
    append(backend, log, ["a"])
    backend.aliases.delete("live")
    backend.aliases.move("live", None, "model_1")
    assert backend.logs.find("live") is None
    assert append(backend, log, ["late"]) == 0
    assert stored(backend, keep(backend, 10)) == []


def dataset_of(backend, log, cell, days_ago):
    with tempfile.TemporaryDirectory() as folder, backend.blobs.scratch() as saved:
        Path(folder, "a.csv").write_text(f"x,y\n{cell},1\n{cell},2\n")
        read(Files.uploaded(Path(folder, "a.csv"), "a.csv", ReadOptions(), backend.limits)).save(saved)
        draft = backend.datasets.draft(saved, "rows")
    owned = draft.row.values(**log.owns(time.time() - days_ago * DAY))
    return backend.datasets.commit(draft._replace(row=owned))


def markers_in(backend, markers):
    folders = [backend.settings.data_dir]
    if backend.engine.dialect.name == "postgresql":
        with backend.engine.connect() as connection:
            connection.execute(text("CHECKPOINT"))
            root = Path(connection.scalar(text("SHOW data_directory")))
            own = root / connection.scalar(text("SELECT pg_relation_filepath('segments')"))
            folders += [own.parent, root / "pg_wal"]
    found = set()
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        found |= {marker for marker in markers if f"marker-{marker}".encode() in content}
    return found


@pytest.mark.parametrize("settings", ["sqlite", "postgresql", "bucket"], indirect=True)
def test_erased_and_expired_rows_leave_every_file(backend, other, log):
    ages = {"erased": 2, "expired": 9.6, "shortened": 2.002, "kept": 1.999}
    for marker, days in ages.items():
        append(backend, log, [f"marker-{marker}"], days)
        other.datasets.load(dataset_of(backend, log, f"marker-{marker}", days))
    backend.logs.label(log, {f"marker-{marker}": "yes" for marker in ages})
    stored(other, log)
    backend.logs.tidy()

    def left():
        other.ledger.drop_stale_copies()
        stored(other, log)  # which fills its cache again
        return markers_in(backend, ages)

    assert left() == set(ages)
    age(backend.engine, 1)
    sweep(backend, idle=False)
    assert left() == {"erased", "shortened", "kept"}
    keep(backend, 3.001)
    assert left() == {"erased", "kept"}
    backend.logs.erase(log, ["marker-erased"])
    assert left() == {"kept"} and stored(other, log) == [("marker-kept", "yes")]
    backend.aliases.delete("live")
    sweep(backend, idle=False)
    assert left() == set()


def test_a_dataset_of_erased_rows_goes_when_its_job_ends(backend, log):
    append(backend, log, ["a", "b"])
    held = dataset_of(backend, log, "a", 1)
    job = {"id": "job_1", "dataset_id": held, "status": "running", "spec": {}}
    with backend.engine.begin() as connection:
        connection.execute(insert(tables.jobs).values(job))
        connection.execute(insert(tables.holds).values(job_id="job_1", dataset_id=held))
    backend.logs.erase(log, ["a"])
    dataset_of(backend, log, "a", 1)  # of rows that were read before the erasure
    later = dataset_of(backend, backend.logs.find("live"), "b", 1)
    backend.logs.erase(log, ["unknown"])
    assert [each["id"] for each in backend.datasets.page(9).items] == [later, held]
    with backend.engine.begin() as connection:
        connection.execute(delete(tables.holds))
    backend.logs.tidy()
    assert [each["id"] for each in backend.datasets.page(9).items] == [later]


def test_a_kill_after_an_erasure_was_committed_leaves_its_files_to_the_next_sweep(backend, log, monkeypatch):
    append(backend, log, ["marker-a", "marker-b"])
    with monkeypatch.context() as patch:
        patch.setattr(backend.logs._segments, "delete_files", lambda _: True)
        backend.logs.erase(log, ["marker-a"])
    assert markers_in(backend, "ab") == {"a", "b"}
    sweep(backend, idle=False)
    assert markers_in(backend, "ab") == {"b"}


def test_an_erasure_deletes_what_a_killed_process_was_writing(backend, log, monkeypatch):
    for marker, step in (("a", "blobs._flush"), ("b", "log.segments.adopt")):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(f"riskmin.service.store.{step}", lambda *_: sys.exit())
            patch.setattr("shutil.rmtree", lambda *_, **__: None)
            append(backend, log, [f"marker-{marker}"])
    assert markers_in(backend, "ab") == {"a", "b"}
    backend.logs.erase(log, ["marker-a", "marker-b"])
    assert markers_in(backend, "ab") == set()


@pytest.mark.parametrize("release", ["0b8fab8", "e4fc101"])
def test_the_store_of_a_release_can_log(release, settings, tmp_path):
    unpack_archive(RELEASES / release / "store.tar.xz", tmp_path)
    backend = Backend(settings.model_copy(update={"data_dir": tmp_path / "data"}))
    migrate(backend.engine)
    backend.aliases.move("live", None, backend.models.page(1).items[0]["id"])
    log, datasets = keep(backend, 10), backend.datasets.page(99)
    append(backend, log, ["a", "b"])
    backend.logs.label(log, {"a": "yes"})
    backend.logs.erase(log, ["b"])
    assert stored(backend, log) == [("a", "yes")] and backend.datasets.page(99) == datasets
    backend.engine.dispose()
