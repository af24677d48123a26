"""No address reaches outside its roots."""

import os

import pytest
from obstore.store import S3Store

from riskmin.service.errors import Forbidden, InvalidInput, NotFound
from riskmin.service.store.addresses import Addresses
from riskmin.service.store.blobs import Blobs
from tests.support import backends
from tests.support.needs import needs


@pytest.fixture
def addresses(tmp_path):
    for name in ("data/shards/a.csv", "data/a b.csv", "data-secret/a.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "data/out").symlink_to("../data-secret")
    (tmp_path / "data/in").symlink_to("shards")
    (tmp_path / "data/linked").mkdir()
    (tmp_path / "data/linked/a.csv").symlink_to(tmp_path / "data-secret/a.csv")
    return Addresses([(tmp_path / "data").as_uri()], Blobs(tmp_path / "blobs"))


def contents(shards):
    found = []
    for shard in shards:
        with shard.opened() as path:
            found.append(path.read_text())
    return found


def refusal(addresses, uri):
    with pytest.raises(Forbidden) as caught:
        addresses.files(uri)
    return caught.value.message


def test_every_way_out_gets_one_refusal_whatever_is_there(addresses, tmp_path):
    ways = ["data-secret/", "data/../data-secret/", "data/%2e%2e/data-secret/", "data/..%2Fdata-secret/"]
    ways += ["data/out/", "data/out/./", "data/%00/"]
    uris = [f"{tmp_path.as_uri()}/{way}{name}" for way in ways for name in ("a.csv", "absent.csv", "")]
    uris += [
        f"{tmp_path.as_uri()}/data/linked",
        f"{tmp_path}/data/shards",
        f"file://host{tmp_path}/data/shards",
    ]
    assert len({refusal(addresses, uri) for uri in uris}) == 1
    refusal(Addresses([], Blobs(tmp_path)), f"{tmp_path.as_uri()}/data/shards")


def test_what_is_inside_is_found(addresses, tmp_path):
    data = (tmp_path / "data").as_uri()
    for name in ("_SUCCESS", ".a.csv.crc", "0.csv"):
        (tmp_path / "data/shards" / name).write_text(name)
    assert contents(addresses.files(f"{data}/in/")) == ["0.csv", "data/shards/a.csv"]
    assert contents(addresses.files(f"{data}/a%20b.csv")) == ["data/a b.csv"]
    (tmp_path / "data/a\u3000b.csv").write_text("a wide space")
    assert contents(addresses.files(f"{data}/a%E3%80%80b.csv")) == ["a wide space"]
    with pytest.raises(NotFound):
        addresses.files(f"{data}/%252e%252e/data-secret/a.csv")
    os.mkfifo(tmp_path / "data/pipe")
    for uri in (data, f"{data}/pipe"):
        with pytest.raises(InvalidInput):
            addresses.files(uri)


def test_a_link_swapped_in_later_is_not_followed(addresses, tmp_path, monkeypatch):
    uri, folder = (tmp_path / "data/shards").as_uri(), tmp_path / "data/shards"
    (shard,) = addresses.files(uri)
    with shard.opened() as path:
        folder.rename(tmp_path / "data/moved")
        folder.symlink_to(tmp_path / "data-secret")
        assert path.read_text() == "data/shards/a.csv"
    with pytest.raises(Forbidden):
        contents([shard])

    monkeypatch.setattr(os.path, "realpath", str)  # as if the link came just after the check
    refusal(addresses, uri)
    with pytest.raises(NotFound):
        contents([shard])


def test_a_bucket(tmp_path, monkeypatch):
    needs("seaweedfs")
    with backends.bucket() as (settings, _):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        store = S3Store("riskmin", client_options={"allow_http": True})
        for key in ("data/x/b", "data/x/a 1", "data/x/_SUCCESS", "data/x-old/a", "data-secret/a"):
            store.put(key, key.encode())
        addresses = Addresses(["s3://riskmin/data"], Blobs(tmp_path))

        assert contents(addresses.files("s3://riskmin/data/x")) == ["data/x/a 1", "data/x/b"]
        assert contents(addresses.files("s3://riskmin/data/x/a%201")) == ["data/x/a 1"]
        for way in ("/data-secret/a", "/data/../data-secret/a", "/data/%2E%2E/data-secret", "-2/data/x", ""):
            refusal(addresses, f"s3://riskmin{way}")
        for way in ("absent", "%252e%252e/data-secret/a"):
            with pytest.raises(NotFound):
                addresses.files(f"s3://riskmin/data/{way}")
        with pytest.raises(InvalidInput, match="holds the folder"):
            addresses.files("s3://riskmin/data")
