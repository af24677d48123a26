"""Bringing files in."""

import numpy as np
import pytest
from bed_reader import to_bed
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
from tests.support.server import serve_without_worker

UPLOADS = "**/datasets"
ENDINGS = (".bed", ".fam", ".bim")
TABLE = b"a,b\n1,x\n2,y\n3,z\n"
NOT_UTF8 = b"a,b\n1,\xff\n"
DATA, LABELS = ("a.npy", files.npy(np.eye(6))[1]), ("b.npy", files.npy(np.arange(6) % 2)[1])
_DRAGGED = """(files) => {
    const dragged = new DataTransfer();
    for (const [name, bytes] of files) dragged.items.add(new File([new Uint8Array(bytes)], name));
    return dragged;
}"""


def drop(user, field, *some):
    dragged = user.page.evaluate_handle(_DRAGGED, [[name, list(content)] for name, content in some])
    user.field(field).dispatch_event("drop", {"dataTransfer": dragged})


def start_upload(user):
    with user.page.expect_request(UPLOADS):
        user.press("Upload")


def uploaded(user, api):
    """The dataset that a press of Upload leads to, and its rows."""
    user.press("Upload")
    path = f"/datasets/{user.id('datasets')}"
    return api.read(path), api.items(f"{path}/rows")


def test_a_file_that_was_mended_on_disk(user, embedded_api, tmp_path):
    (path := tmp_path / "mended.csv").write_bytes(NOT_UTF8)
    assert "default-src 'self'" in user.open(embedded_api).headers["content-security-policy"]
    user.field("file").set_input_files(path)
    user.press("Upload")
    expect(user.page.get_by_role("alert")).to_contain_text("not UTF-8")
    user.look("refused-upload")
    path.write_bytes(TABLE)
    user.press("Upload")
    user.shows("Choose it again")
    user.field("file").set_input_files(path)
    user.press("Upload")
    user.shows("3 rows")
    user.allow("422")


@pytest.mark.parametrize(
    "drops",
    [[("file", DATA), ("labels", LABELS)], [("labels", LABELS), ("file", DATA)], [("file", LABELS, DATA)]],
)
def test_dropped_labels_do_not_replace_the_data(user, embedded_api, drops):
    user.open(embedded_api)
    for field, *some in drops:
        drop(user, field, *some)
    dataset, rows = uploaded(user, embedded_api)
    assert dataset["name"] == "a.npy" and [row["label"] for row in rows] == [0, 1] * 3


def test_an_upload_that_fails_after_its_page_was_left_shows_the_cause(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", (MARKUP, NOT_UTF8))
    with user.slow(UPLOADS):
        start_upload(user)
        user.follow("Models")
        expect(user.field("labels")).to_have_count(0)
        user.page.go_back()  # to the same address, but a new form
        expect(user.field("labels")).to_have_count(1)
    tray = user.page.get_by_role("complementary", name="Uploads")
    expect(tray).to_contain_text(MARKUP)
    expect(tray.get_by_role("alert")).to_contain_text("not UTF-8")
    user.look("upload-failed-elsewhere")
    user.press("Close")
    expect(tray).to_be_empty()
    user.allow("422")


def test_an_upload_goes_on_while_the_user_is_elsewhere(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("elsewhere.csv", TABLE))
    with user.slow(UPLOADS):
        start_upload(user)
        user.follow("Models")
        expect(user.field("labels")).to_have_count(0)
        expect(user.page.get_by_role("progressbar")).to_be_visible()
    user.follow("It is stored. Open it")
    assert embedded_api.read(f"/datasets/{user.id('datasets')}")["name"] == "elsewhere.csv"


def test_another_file_withdraws_the_upload_of_the_first(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("first.csv", TABLE))
    user.page.route(UPLOADS, lambda route: None, times=1)
    start_upload(user)
    user.choose("file", ("second.csv", TABLE))
    expect(user.page.get_by_role("progressbar")).to_have_count(0)
    assert uploaded(user, embedded_api)[0]["name"] == "second.csv"


def test_a_lost_or_cancelled_upload_can_be_sent_again_once(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("sent-once.csv", TABLE))
    with user.failing(UPLOADS):
        user.press("Upload")
        user.shows("does not answer")
    user.page.route(UPLOADS, lambda route: None, times=1)
    start_upload(user)
    user.press("Cancel the upload")
    user.shows("was cancelled")
    user.double_click("Upload")
    user.shows("3 rows")
    assert len(embedded_api.items("/datasets", name="sent-once")) == 1


def test_names_and_missing_values_are_plain_lists(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("bare.csv", b"1;[none]\n2;NA\n3;a,b\n"))
    user.unfold("How to read it")
    user.field("header").select_option("holds data")
    user.field("delimiter").select_option("semicolon")
    user.field("column_names").fill('"age, years", town')
    user.field("missing_values").fill('[none], "a,b"')
    user.look("upload-options")
    _, rows = uploaded(user, embedded_api)
    assert rows == [{"age, years": at, "town": town} for at, town in enumerate([None, "NA", None], 1)]


def test_pictures_get_the_size_that_is_asked_for(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("patches.zip", pictures.zipped(pictures.patches(4))))
    user.unfold("How to read it")
    user.field("image_size").fill("small")
    user.press("Upload")
    expect(user.field("image_size")).to_have_accessible_description(
        "Give a height and a width from 1 to 9999, such as 32 x 32."
    )
    user.field("image_size").fill("4 × 6")
    assert uploaded(user, embedded_api)[0]["image_shape"][:2] == [4, 6]


@pytest.mark.parametrize("beside_labels", [False, True])
def test_a_bed_with_its_fam_and_bim(user, embedded_api, tmp_path, beside_labels):
    """The .bed is the smallest of the three."""
    properties = {"pheno": ["1", "2"] * 4, "sid": ["rs1", "rs2"]}
    to_bed(tmp_path / "y_1.bed", np.array([[0.0, 1], [2, 1]] * 4), properties)
    bed, fam, bim = ((each.name, each.read_bytes()) for each in map((tmp_path / "y_1").with_suffix, ENDINGS))
    user.open(embedded_api)
    if beside_labels:
        user.choose("labels", bim, fam)
        user.choose("file", bed)
    else:
        user.choose("file", fam, bim, bed)
    dataset, rows = uploaded(user, embedded_api)
    assert len({row["label"] for row in rows}) == 2
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    assert embedded_api.items(f"/models/{model['id']}/coefficients")[0]["column"] == "rs1"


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
