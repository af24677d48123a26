"""Bringing files in."""

import numpy as np
from playwright.sync_api import expect

from tests.support import files
from tests.support.server import serve_without_worker


def test_a_file_that_was_mended_on_disk(user, embedded_api, tmp_path):
    (path := tmp_path / "mended.csv").write_bytes(b"a,b\n1,\xff\n")
    assert "default-src 'self'" in user.open(embedded_api).headers["content-security-policy"]
    user.field("file").set_input_files(path)
    user.press("Upload")
    expect(user.page.get_by_role("alert")).to_contain_text("not UTF-8")
    user.look("refused-upload")
    path.write_text("a,b\n1,x\n2,y\n3,z\n")
    user.press("Upload")
    user.shows("Choose it again")
    user.field("file").set_input_files(path)
    user.press("Upload")
    user.shows("3 rows")
    user.allow("422")


def test_labels_in_either_order_and_an_upload_that_goes_on(user, embedded_api):
    data, labels = ("a.npy", files.npy(np.eye(6))[1]), ("b.npy", files.npy(np.arange(6) % 2)[1])
    user.open(embedded_api)
    user.choose("file", labels, data)
    user.press("Upload")
    assert embedded_api.items(f"/datasets/{user.id('datasets')}/rows")[1]["label"] == 1

    held = []
    user.page.route("**/datasets", lambda route: held.append(route))
    user.follow("Datasets")
    user.choose("labels", labels)
    user.choose("file", data)
    user.press("Upload")
    expect(user.page.get_by_role("progressbar")).to_be_visible()
    user.follow("Aliases")
    user.shows("An alias is a name")
    held[0].continue_()
    user.follow("It is stored. Open it")
    assert embedded_api.items(f"/datasets/{user.id('datasets')}/rows")[1]["label"] == 1


def test_an_import_by_address(user, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "far.csv").write_text("a,b\n1,x\n2,y\n")
    with serve_without_worker(tmp_path, {"RISKMIN_IMPORT_ROOTS": root.as_uri()}) as api:
        user.open(api)
        user.unfold("How to read it")
        user.field("uri").fill((root / "far.csv").as_uri())
        user.press("Upload")
        user.shows("2 rows")
        user.page.close()
