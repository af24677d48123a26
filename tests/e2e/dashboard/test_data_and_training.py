"""From a file to a job."""

import numpy as np
from playwright.sync_api import expect

from tests.support import files, pictures
from tests.support.dashboard import MARKUP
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


def test_correcting_and_deleting_a_table(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("zips.csv", b"zip,size\n10115,3\n20095,-999\n10115,4\n"))
    user.press("Upload")
    first = user.id("datasets")
    user.page.get_by_label("Type of zip").select_option("category")
    user.unfold("Correct the header")
    user.field("missing_values").fill("-999")
    user.press("Read it again")
    user.shows("1 missing")
    assert embedded_api.items(f"/datasets/{user.id('datasets')}/rows")[1] == {"zip": "20095", "size": None}
    assert embedded_api.get(f"/datasets/{first}").status_code == 404
    second = user.id("datasets")
    user.unfold("Correct the header")
    expect(user.field("missing_values")).to_have_value("-999")
    user.field("encoding").fill("cp1252")
    user.press("Read it again")
    expect(user.page.get_by_role("button", name="Read it again")).to_have_count(0)
    assert user.id("datasets") != second
    assert embedded_api.items(f"/datasets/{user.id('datasets')}/rows")[1] == {"zip": "20095", "size": None}
    user.unfold("Correct the header")
    user.field("header").select_option("false")
    user.press("Read it again")
    user.shows("4 rows")
    last = user.id("datasets")
    user.press("Delete")
    user.look("deleting")
    user.press("Delete the dataset")
    user.shows("Train a classifier")
    assert embedded_api.get(f"/datasets/{last}").status_code == 404
    user.allow("422")  # without its header, the file has no column called zip


def test_the_form_keeps_its_picks_and_shows_a_refusal_once(user, embedded_api):
    columns = {name: list(range(40)) for name in (MARKUP, "b", "c")} | {"y": ["no", "yes"] * 20}
    dataset = embedded_api.upload(files.csv(columns), name=MARKUP)
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.field("model")).to_have_value("auto")
    user.look("dataset")
    user.unfold("Columns to leave out", "Options", "The model", "Rows and features")
    for name in (MARKUP, "c"):
        user.page.get_by_role("checkbox", name=name, exact=True).press("Space")
    user.field("model").select_option("linear")
    user.field("loss").select_option("hinge")
    assert "newton" not in user.field("solver").locator("option").all_inner_texts()
    for name, wrong, enter in (("weight_counts", "true", "select_option"), ("lambda", "0,5", "fill")):
        getattr(user.field(name), enter)(wrong)
        user.press("Train")
        expect(user.page.locator(f".field:has([name={name}]) [role=alert]")).to_be_visible()
        assert "`" not in user.page.get_by_role("alert").inner_text()  # which also fails if there are two
        user.look("options")
        getattr(user.field(name), enter)("")
    user.field("positive").fill("no")
    user.press("Train")
    spec = embedded_api.read(f"/jobs/{user.id('jobs')}")["spec"]
    assert (spec["ignore"], spec["lambda"], spec["positive"]) == ([MARKUP, "c"], None, "no")

    user.page.go_back()
    user.shows("2 picked")
    expect(user.field("loss")).to_have_value("hinge")
    user.press("Reset the form")
    user.page.go_forward()
    user.press("Train again with changes")
    user.field("lambda").fill("0.5")
    user.press("Train")
    assert embedded_api.read(f"/jobs/{user.id('jobs')}")["spec"] == spec | {"lambda": 0.5}
    user.allow("422")


def test_pictures(user, embedded_api):
    dataset = embedded_api.upload(("colours.zip", pictures.zipped(pictures.patches(30))), image_size="8,8")
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.page.locator("figure")).to_have_count(8)
    user.look("pictures")
    user.open(embedded_api, f"models/{embedded_api.train({'dataset_id': dataset['id'], 'C': 1})['id']}/try")
    user.choose("picture", ("new.png", pictures.saved(pictures.patch_of("red", np.random.default_rng(5)))))
    user.press("Predict")
    user.shows("Prediction: red")
    expect(user.page.get_by_role("img", name="The pixels that counted most")).to_be_visible()
    user.look("picture")


def test_the_example_in_the_docs_leads_to_a_model(user, embedded_api):
    user.page.goto(f"{embedded_api.base_url}/docs")
    user.page.locator(".opblock-summary-control", has_text="/train").click()
    expect(user.page.locator("[data-param-name=wait] input")).to_have_value("120")
    user.page.get_by_role("button", name="Execute").click()
    expect(user.page.locator(".live-responses-table")).to_contain_text('"model_id": "model_')


def test_a_wide_table_is_shown_a_part_at_a_time(user, embedded_api):
    dataset = embedded_api.upload(files.csv({f"c{at}": [at, 0, 1, 1] for at in range(2000)}))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.page.locator("th")).to_have_count(40)
    user.page.get_by_label("Find columns", exact=True).fill("C1999")
    expect(user.page.locator("td")).to_have_text(["1999", "0", "1", "1"])
    user.unfold("Columns to leave out")
    for name in ("c7", "c1500"):
        user.page.get_by_label("Find columns to leave out").fill(name)
        user.page.get_by_role("checkbox", name=name, exact=True).press("Space")
    user.look("wide")
    user.press("Train")
    assert embedded_api.read(f"/jobs/{user.id('jobs')}")["spec"]["ignore"] == ["c7", "c1500"]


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
