"""Correcting how a table was read."""

from playwright.sync_api import expect

from tests.support import files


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


def test_train_applies_the_corrections(user, embedded_api):
    columns = {"zip": [10115, 20095] * 10, "size": [3, -999, 4, 5] * 5, "y": ["no", "yes"] * 10}
    user.open(embedded_api, f"datasets/{embedded_api.upload(files.csv(columns))['id']}")
    user.page.get_by_label("Type of zip").select_option("category")
    user.unfold("Correct the header")
    user.field("missing_values").fill("-999")
    user.field("model").select_option("linear")
    user.field("positive").fill("maybe")
    before = embedded_api.items("/datasets")
    user.press("Train")
    user.shows("class is called")
    assert embedded_api.items("/datasets") == before
    user.field("positive").fill("")
    user.press("Train")
    model = embedded_api.model_of({"id": user.id("jobs")})
    assert model["inputs"][0] == {"name": "zip", "type": "category"}
    assert embedded_api.items(f"/datasets/{model['dataset_id']}/rows")[1]["size"] is None
    user.page.go_back()
    assert user.id("datasets") == model["dataset_id"]
    user.allow("422")
