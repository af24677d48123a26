"""What a job derives from a large matrix is kept beside it for the next job."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from riskmin.service.store import derived
from riskmin.service.store.blobs import Blobs
from tests.support import files
from tests.support.api import expect
from tests.support.needs import needs


@pytest.fixture(scope="module")
def wide_files():
    """Just over the million entries from which arrays are kept. Columns come in pairs, to be merged."""
    random = np.random.default_rng(0)
    half = sparse.random_array((400, 13_000), density=0.1, format="csr", rng=random)
    features = sparse.hstack([half, 2 * half], format="csr")
    content = files.saved("wide.npz", lambda file: sparse.save_npz(file, features, compressed=False))
    return content, files.npy(random.integers(2, size=400))


@pytest.fixture
def dataset(embedded_api, wide_files):
    return embedded_api.upload(*wide_files)


def derived_folder(api, dataset):
    (stored,) = api.data_dir.glob(f"datasets/{dataset['id']}*")
    return api.data_dir / "derived/datasets" / stored.name


def trained_weights(api, dataset):
    model = api.train({"dataset_id": dataset["id"], "lambda": 0.1})
    assert model["converged"]
    return api.arrays(f"/models/{model['id']}/weights")["coef"]


def test_kept_arrays_change_no_model(embedded_api, dataset):
    needs("time")
    api, folder = embedded_api, derived_folder(embedded_api, dataset)
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.touch()  # with a file in the folder's place, nothing can be kept
    without = trained_weights(api, dataset)
    folder.unlink()

    storing = trained_weights(api, dataset)
    assert list(folder.rglob("*.npy"))
    reading = trained_weights(api, dataset)
    assert without.any() and np.array_equal(without, storing) and np.array_equal(without, reading)


def test_a_second_job_reads_what_the_first_kept(embedded_api, dataset):
    first = trained_weights(embedded_api, dataset)
    # These factors turn the merged columns' weights back into those of the matrix's own columns.
    (path,) = derived_folder(embedded_api, dataset).rglob("factors.npy")
    np.save(path, -np.load(path))
    assert first.any() and np.array_equal(trained_weights(embedded_api, dataset), -first)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-8])


def as_by_another_release(path):
    np.save(path, -np.load(path))
    manifest = path.with_name("derived.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": "another"}))


def as_before_manifests(path):
    np.save(path, -np.load(path))
    path.with_name("derived.json").unlink()


@pytest.mark.parametrize("damage", [cut_short, Path.unlink, as_by_another_release, as_before_manifests])
def test_arrays_in_doubt_are_made_again(embedded_api, dataset, damage):
    needs("time")
    first = trained_weights(embedded_api, dataset)
    (path,) = derived_folder(embedded_api, dataset).rglob("factors.npy")
    whole = path.read_bytes()
    damage(path)
    assert np.array_equal(trained_weights(embedded_api, dataset), first) and path.read_bytes() == whole


def test_files_reach_the_disk_before_their_folder_appears(backend, monkeypatch):
    flushed, flush = [], os.fsync

    def noting(descriptor):
        flushed.append(
            (Path(f"/proc/self/fd/{descriptor}").readlink().name, backend.blobs.kept("a/b").exists())
        )
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    backend.blobs.keep("a/b", lambda folder: (folder / "c.npy").touch())
    assert ("c.npy", False) in flushed


def test_arrays_outlast_a_restart_of_the_machine_only_once_they_are_flushed(tmp_path, monkeypatch):
    later, flushed, made = [], [], []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: later.append(timer))
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    cache = derived.cache(Blobs(tmp_path), "datasets/a")

    def times_made(boot):
        monkeypatch.setattr(derived, "_this_boot", lambda: boot)
        assert cache("some", lambda: made.append(boot) or {"rows": np.ones(9)})["rows"].all()
        return len(made)

    assert [times_made(boot) for boot in ("boot-1", "boot-1")] == [1, 1]
    os.utime(next(tmp_path.rglob("boot-1")), (0, 0))
    assert [times_made(boot) for boot in ("boot-2", "boot-2")] == [2, 2]
    (path,) = tmp_path.rglob("rows.npy")
    assert path.stat().st_ino not in flushed
    later[-1].function(*later[-1].args)
    assert path.stat().st_ino in flushed and times_made("boot-3") == 2


@pytest.mark.parametrize(("kind", "expected"), [(derived.cache, [1, 2, 1]), (derived.made_once, [1, 1, 1])])
def test_a_machine_leaves_what_another_has_just_made(tmp_path, monkeypatch, kind, expected):
    monkeypatch.setattr(threading.Timer, "start", lambda timer: None)
    (blobs := Blobs(tmp_path)).publish("datasets/a", lambda folder: None)

    def fetch(machine):
        monkeypatch.setattr(derived, "_this_boot", lambda: f"boot-{machine}")
        return kind(blobs, "datasets/a")("some", lambda: {"maker": np.full(9, machine)})["maker"][0]

    assert [fetch(machine) for machine in (1, 2, 1)] == expected


def test_kept_arrays_go_with_their_dataset(embedded_api, dataset):
    folder = derived_folder(embedded_api, dataset)
    trained_weights(embedded_api, dataset)
    assert list(folder.rglob("*.npy"))
    expect(embedded_api.delete(f"/datasets/{dataset['id']}"), 204)
    assert not folder.exists()


def test_encoded_rows_are_made_once_bounded_and_never_outlive_their_dataset(tmp_path):
    blobs, made = Blobs(tmp_path, cache_bytes=20_000), []
    blobs.publish("datasets/a", lambda folder: None)
    cache = derived.made_once(blobs, "datasets/a")

    def fetch(name):
        return cache(f"encoded-{name}", lambda: made.append(name) or {"rows": np.full(1000, name)})["rows"][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, [1] * 4)) == [1] * 4
    for name in (2, 1, 3, 1, 2):  # there is room for two
        assert fetch(name) == name
        time.sleep(0.02)  # a file's time is coarse
    assert made == [1, 2, 3, 2]
    cache("encoded-late", lambda: blobs.delete("datasets/a") or {"rows": np.ones(1)})
    assert not list(tmp_path.glob("derived/datasets/*"))
