"""A folder gives its table's rows or a refusal that names the cause, on a disk and in a bucket."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from riskmin.service.data.datasets import building, dataset
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.service.store.addresses import Addresses
from riskmin.service.store.blobs import Blobs
from riskmin.service.store.bucket import Bucket
from tests.support import files, pictures
from tests.support.needs import needs
from tests.support.s3 import folder_as_bucket


class Place:
    def __init__(self, folder, uri):
        self.root, self.uri, self._scratch = folder / "root", uri, folder
        self.addresses = Addresses([uri], Blobs(folder))

    def write(self, contents):
        """A list stands for a Parquet file with that column `x`."""
        for name, content in contents.items():
            content = files.parquet({"x": content})[1] if isinstance(content, list) else content
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name, labels=None, like=None, **options):
        found = [self.addresses.files(f"{self.uri}/{quote(each)}") if each else [] for each in (name, labels)]
        scratch = Path(tempfile.mkdtemp(dir=self._scratch))
        building.save(Files(*found, [], ReadOptions(**options), Limits(), like), scratch, scratch / "stored")
        return dataset.load(scratch / "stored")

    def rows(self, name, **options):
        return page_of_rows(self.read(name, **options), 0, 1000)[0]

    def xs(self, name):
        return [row["x"] for row in self.rows(name)]

    def refusal(self, name):
        with pytest.raises(InvalidInput) as caught:
            self.read(name)
        return caught.value.message


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with folder_as_bucket(tmp_path / "root", monkeypatch) as server:
        yield server


@pytest.fixture(params=["disk", "bucket"])
def place(request, tmp_path, s3):
    return Place(tmp_path, (tmp_path / "root").as_uri() if request.param == "disk" else "s3://bucket")


def test_numbers_in_names_are_in_order(place):
    for at in range(12):
        place.write({f"x/part-{at}.npy": files.npy(np.full((1, 2), at))[1], f"y/{at:02}.txt": f"{at}\n"})
        place.write({f"z/label-{at}.txt": f"{at}\n", f"t/day={at}/a.parquet": [at]})
    place.write({"y.npy": files.npy(np.arange(12))[1]})
    for labels in ("y.npy", "y", "z"):
        found = place.read("x", labels)
        assert found.values[:, 0].tolist() == found.labels.tolist() == list(range(12))
    assert place.xs("t") == list(range(12))


@pytest.mark.parametrize("content", [lambda x: [x], lambda x: f"x\n{x}\n", lambda x: f'{{"x": {x}}}\n'])
def test_partitions_are_columns(place, content):
    folders = [
        "y=1/_the%20city=K%C3%B6ln%2FS+W",
        "y=2/_the%20city=__HIVE_DEFAULT_PARTITION__",
        "y=10/_the%20city=a b",
    ]
    place.write({f"t/{folder}/part-0": content(at) for at, folder in enumerate(folders)} | {"t/_SUCCESS": ""})
    assert place.rows("t") == [
        {"x": 0, "y": 1, "_the city": "Köln/S+W"},
        {"x": 1, "y": 2, "_the city": None},
        {"x": 2, "y": 10, "_the city": "a b"},
    ]
    assert place.rows("t/y=10") == [{"x": 2, "_the city": "a b"}]
    assert place.rows(f"t/{folders[0]}") == [{"x": 0}]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["007", "12"], ["007", "12"]),
        (["false", "true"], [False, True]),
        (["2024-01-02", "2024-01-03"], ["2024-01-02", "2024-01-03"]),
        (["EU%20west", "NA"], ["EU west", "NA"]),
        (["0.5", "NaN"], [0.5, None]),
    ],
)
def test_a_partition_has_the_type_of_its_values(place, written, read):
    place.write({f"t/y={value}/a": [1] for value in written})
    assert [row["y"] for row in place.rows("t")] == read


def test_partitions_of_files_without_a_header_or_with_the_column(place):
    place.write({"t/y=a/0.csv": "1,2\n3,4\n", "t/y=b/0.csv": "5,6\n"})
    assert place.rows("t")[2] == {"column_1": 5, "column_2": 6, "y": "b"}
    assert place.rows("t", column_names=["p", "q", "r"])[2] == {"p": 5, "q": 6, "r": "b"}
    assert place.rows("t", column_names=["p", "q"])[2] == {"p": 5, "q": 6, "y": "b"}
    place.write({"u/y=a/0.csv": "y,p,q\na,1,2\n", "u/y=b/0.csv": "y,p,q\nb,5,6\n"})
    assert place.rows("u")[1] == {"y": "b", "p": 5, "q": 6}
    assert place.rows("t", like=place.read("u"))[2] == {"p": 5, "q": 6, "y": "b"}


@pytest.mark.parametrize(
    ("stray", "cause"),
    [
        ("a", "same columns"),
        ("z=1/a", "same columns"),
        ("old/a", '"old"'),
        ("y=3/_delta_log/0", "of its own"),
    ],
)
def test_what_is_no_partition_is_named_and_can_be_moved_away(place, stray, cause):
    place.write({"t/y=1/a": [1], f"t/{stray}": [2]})
    assert cause in place.refusal("t")
    (place.root / "t" / stray.split("/")[0]).rename(place.root / "away")
    assert place.xs("t") == [1]


@pytest.mark.parametrize(("name", "cause"), [("a.gz", "copy"), ("a~", "copy"), ("b._COPYING_", "still runs")])
def test_copies_and_halves_of_shards(place, name, cause):
    place.write({"t/a": [1], f"t/{name}": [2]})
    assert cause in place.refusal("t")
    (place.root / "t" / name).rename(place.root / "t/b")
    assert place.xs("t") == [1, 2]


def test_a_matrix_does_not_lose_its_partitions(place):
    place.write({f"t/y={at}/a.npy": files.npy(np.ones((2, 2)))[1] for at in range(2)})
    assert 'partitioned by "y"' in place.refusal("t")


def test_advice_on_labels_and_pictures_helps(place):
    place.write({"own/a.npz": files.npz(X=np.eye(2), y=np.arange(2))[1], "y.txt": "0\n1\n"})
    with pytest.raises(InvalidInput, match="leave it out"):
        place.read("own", "y.txt")
    assert place.read("own").rows == 2
    place.write({f"zips/{name}.zip": pictures.zipped(pictures.patches(3)) for name in "ab"})
    assert "address of one zip" in place.refusal("zips")
    assert place.read("zips/a.zip").rows == 3


def test_a_link_to_its_own_folder(tmp_path):
    place = Place(tmp_path, tmp_path.as_uri() + "/root")
    place.write({"t/a": [1]})
    (place.root / "t/y=1").symlink_to(".")
    assert "y=1" in place.refusal("t")


def commit(version, add=(), remove=(), **others):
    actions = [{"add": {"path": quote(path, "/=")}} for path in add]
    actions += [{"remove": {"path": quote(path, "/=")}} for path in remove]
    actions += [{kind: action} for kind, action in others.items()]
    return {f"t/_delta_log/{version:020}.json": "".join(json.dumps(each) + "\n" for each in actions)}


START = {"protocol": {"minReaderVersion": 1}, "metaData": {"partitionColumns": ["y"], "configuration": {}}}


@pytest.fixture
def delta(place):
    """Four rows, of which 2 was then deleted and 3 changed to 30. No commit has the file `failed`."""
    place.write({"t/y=a%20b/0": [1, 2], "t/y=c/1": [3, 4], "t/y=a%20b/2": [1], "t/y=c/3": [30, 4]})
    place.write(commit(0, ["y=a%20b/0", "y=c/1"], **START) | {"t/y=c/failed": [5], "t/_change_data/0": [6]})
    place.write(commit(1, ["y=a%20b/2"], ["y=a%20b/0"]) | commit(2, ["y=c/3"], ["y=c/1"]))
    return place


def test_delta_lake(delta):
    assert delta.rows("t") == [{"x": 1, "y": "a b"}, {"x": 30, "y": "c"}, {"x": 4, "y": "c"}]
    assert delta.xs("t/y=c") == [30, 4]

    (delta.root / f"t/_delta_log/{0:020}.json").unlink()
    assert "Delta Lake log" in delta.refusal("t")
    summary = {
        "add": [{"path": "y=a%2520b/2"}, {"path": "y=c/1"}, None],
        "metaData": [None, None, {"partitionColumns": ["y"]}],
        "protocol": [None, None, START["protocol"]],
    }
    parquet.write_table(pa.table(summary), delta.root / f"t/_delta_log/{1:020}.checkpoint.parquet")
    assert delta.xs("t") == [1, 30, 4]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"add": {"path": "y=c/3", "deletionVector": {"cardinality": 1}}}, "deletionVectors"),
        ({"protocol": {"readerFeatures": ["catalogManaged"]}}, "catalogManaged"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "columnMapping"),
        ({"add": {"path": "y=c/lost"}}, '"lost"'),
        ({"add": {"path": "../other"}}, "outside"),
        ({"add": 1}, "unknown kind"),
    ],
)
def test_delta_tables_that_are_not_read(delta, action, cause):
    needs("time")
    delta.write({f"t/_delta_log/{3:020}.json": json.dumps(action)})
    for name in ("t", "t/y=c"):
        assert cause in (message := delta.refusal(name)) and "Delta Lake" in message
    delta.write({"t-export/0": [1, 30, 4]})
    assert delta.xs("t-export") == [1, 30, 4]


def test_a_stream_counts_the_files_of_its_batches(place):
    def batch(*numbers):
        return "\n".join(
            ["v1", *(json.dumps({"path": f"s3a://old/t/y=1/{at}", "action": "add"}) for at in numbers)]
        )

    place.write({f"t/y=1/{at}": [at] for at in range(4)})
    place.write({"t/_spark_metadata/9.compact": batch(0, 1), "t/_spark_metadata/10": batch(3)})
    assert place.xs("t") == place.xs("t/y=1") == [0, 1, 3]


@pytest.mark.parametrize("folder", ["t", "t/y=1"])
def test_a_spark_job_must_have_ended(place, folder):
    needs("time")
    place.write({f"{folder}/part-0": [0], "t/_temporary/0/task/part-1": [1]})
    assert "_temporary" in place.refusal("t") and "_SUCCESS" in place.refusal(folder)
    place.write({f"{folder}/part-1": [1], "t/_SUCCESS": ""})
    assert place.xs("t") == place.xs(folder) == [0, 1]
    os.utime(place.root / "t/_SUCCESS", (0, 0))  # that of an earlier job, to whose files this one adds
    assert "_temporary" in place.refusal("t") and "_temporary" in place.refusal(folder)
    shutil.rmtree(place.root / "t/_temporary")
    assert place.xs("t") == [0, 1]


def test_databricks_commits(place):
    old, new, twin = "part-0-tid-1-a", "part-0-tid-2-a", "part-0-tid-2-b"
    place.write({f"t/{old}": [1], f"t/{new}": [2], f"t/{twin}": [2], "t/_started_1": "", "t/_started_2": ""})
    place.write({"t/_committed_1": json.dumps({"added": [old], "removed": []})})
    assert "Databricks" in place.refusal("t")
    place.write({"t/_committed_2": json.dumps({"added": [new], "removed": [old]})})
    assert place.xs("t") == [2]


@pytest.mark.parametrize(
    ("kind", "markers"),
    [
        ("Iceberg", ["t/metadata/00001-a.metadata.json"]),
        ("Hudi", ["t/.hoodie/hoodie.properties", "t/data/y=1/.hoodie_partition_metadata"]),
    ],
)
def test_other_tables_are_named(place, kind, markers):
    place.write({"t/data/y=1/a": [1]})
    assert place.xs("t/data") == [1]
    place.write(dict.fromkeys(markers, "{}"))
    assert all(kind in place.refusal(name) for name in ("t", "t/data", "t/data/y=1"))


def test_nothing_above_the_root_is_looked_at(delta, tmp_path):
    uri = f"{delta.uri}/t/y=c"
    assert [shard.name for shard in Addresses([uri], Blobs(tmp_path)).files(uri)] == ["1", "3", "failed"]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ((301, "PermanentRedirect"), "AWS_REGION"),
        ((400, "AuthorizationHeaderMalformed"), "AWS_REGION"),
        ((403, "InvalidObjectState"), "Restore it"),
        ((403, "InvalidAccessKeyId"), r"refuses the credentials \(InvalidAccessKeyId"),
        ((400, "ExpiredToken"), "expired"),
        ((400, "KMS.DisabledException"), "KMS.DisabledException"),
    ],
)
def test_the_cause_that_s3_gives(s3, tmp_path, error, cause):
    place, storage = Place(tmp_path, "s3://bucket"), Bucket("s3://bucket", tmp_path / "cache", 1)
    place.write({"t/a": [1]})
    (shard,) = place.addresses.files("s3://bucket/t")
    s3.error = error
    for attempt in (
        lambda: place.read("t/a"),
        lambda: place.addresses.files("s3://bucket"),
        shard.opened().__enter__,
        lambda: storage.folder("models/a"),
        lambda: storage.publish("models/a", lambda folder: (folder / "a").write_text("a")),
    ):
        with pytest.raises(OSError, match=cause) as caught:
            attempt()
        assert "127.0.0.1" not in caught.value.strerror


def test_setting_the_region_helps(s3, tmp_path, monkeypatch):
    place, s3.region = Place(tmp_path, "s3://bucket"), "eu-west-1"
    place.write({"t/a": [1]})
    with pytest.raises(OSError, match="Set AWS_REGION"):
        place.read("t")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert place.xs("t") == [1]
