"""Correcting how a table was read."""

from playwright.sync_api import expect

from tests.support import files

ZIPS = {"zip": [10115, 20095] * 10, "size": [3, -999, 4, 5] * 5, "y": ["no", "yes"] * 10}


def read_again(user, api):
    user.press("Read it again")
    user.shows("The table was read again")
    return api.read(f"/datasets/{user.id('datasets')}")


def trained_on(user, api):
    """The dataset of the job that the page has gone to, which is not left to run."""
    job = api.post(f"/jobs/{user.id('jobs')}/cancel").json()
    return api.read(f"/datasets/{job['spec']['dataset_id']}")


def test_correcting_and_deleting_a_table(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("zips.csv", b'zip,size,land\n10115,3,NA\n20095,-999,"a,b"\n10115,4,DE\n'))
    user.press("Upload")
    first = user.id("datasets")
    user.unfold("Correct the header")
    user.field("missing_values").fill('-999, "a,b"')
    user.look("correcting")
    assert [each["missing"] for each in read_again(user, embedded_api)["columns"]] == [0, 1, 1]
    assert embedded_api.get(f"/datasets/{first}").status_code == 404

    user.field("missing_values").fill("")
    assert [each["missing"] for each in read_again(user, embedded_api)["columns"]] == [0, 0, 0]
    user.field("header").select_option(label="holds data")
    assert read_again(user, embedded_api)["rows"] == 4
    user.field("header").select_option(label="automatic")
    last = read_again(user, embedded_api)
    assert (last["rows"], last["read_as"]["missing_values"]) == (3, [""])

    user.press("Delete")
    user.look("deleting")
    user.press("Delete the dataset")
    user.shows("Train a classifier")
    assert embedded_api.get(f"/datasets/{last['id']}").status_code == 404


def test_a_type_is_kept_through_a_reload_and_a_corrected_header(user, embedded_api):
    file = ("years.csv", b"2023,2024\n" + b"10115,0\n20095,1\n" * 5)
    user.open(embedded_api, f"datasets/{embedded_api.upload(file, header='false')['id']}")
    user.page.get_by_label("Type of").first.select_option("category")
    read_again(user, embedded_api)
    user.page.reload()
    user.unfold("Correct the header")
    user.field("header").select_option(label="holds the names")
    user.page.reload()
    user.press("Read it again")
    expect(user.field("file")).to_be_focused()
    user.choose("file", file)
    user.press("Train")
    user.shows("The table now has other columns")
    expect(user.field("target")).to_have_value("2024")
    user.press("Train")
    assert trained_on(user, embedded_api)["columns"][0] == {"name": "2023", "type": "category", "missing": 0}


def test_the_target_and_what_is_left_out_follow_their_columns_to_new_names(user, embedded_api):
    user.open(embedded_api)
    user.choose("file", ("bare.csv", b"0,1.5,7\n1,2.5,8\n" * 10))
    user.press("Upload")
    user.field("target").select_option("column_1")
    user.unfold("Options", "Which columns", "Correct the header")
    user.page.get_by_role("checkbox", name="column_3").press("Space")
    user.field("column_names").fill("sold, price, leak")
    read_again(user, embedded_api)
    expect(user.field("target")).to_have_value("sold")
    expect(user.page.get_by_role("checkbox", name="leak")).to_be_checked()


def test_another_sheet(user, embedded_api):
    file = files.workbook([["a", "y"], [1, "p"], [2, "q"]], [["b", "z"], [3, "r"], [4, "s"]])
    user.open(embedded_api, f"datasets/{embedded_api.upload(file)['id']}")
    user.unfold("Correct the header")
    user.lacks("Separator")
    user.field("sheet").fill("Page 2")
    user.choose("file", file)
    assert [each["name"] for each in read_again(user, embedded_api)["columns"]] == ["b", "z"]


def test_a_wide_table_is_shown_a_part_at_a_time(user, embedded_api):
    dataset = embedded_api.upload(files.csv({f"c{at}": [at, 0, 1, 1] for at in range(2000)}))
    user.open(embedded_api, f"datasets/{dataset['id']}")
    expect(user.page.locator("th")).to_have_count(40)
    user.page.get_by_label("Find columns", exact=True).fill("C1999")
    expect(user.page.locator("td")).to_have_text(["1999", "0", "1", "1"])
    user.unfold("Options", "Which columns")
    for name in ("c7", "c1500"):
        user.page.get_by_label("Find columns to leave out").fill(name)
        user.page.get_by_role("checkbox", name=name, exact=True).first.press("Space")
    user.shows("Ticked: c7, c1500")
    user.press("Add a column")
    user.page.get_by_label("Column to keep", exact=True).fill("c1998")
    user.look("wide")
    user.press("Train")
    spec = embedded_api.post(f"/jobs/{user.id('jobs')}/cancel").json()["spec"]
    assert (spec["ignore"], spec["use"]) == (["c7", "c1500"], ["c1998"])


def test_train_applies_the_corrections_or_trains_nothing(user, embedded_api):
    first = embedded_api.upload(files.csv(ZIPS))["id"]
    user.open(embedded_api, f"datasets/{first}")
    user.page.get_by_label("Type of zip").select_option("category")
    user.unfold("Options", "Which kind", "Correct the header")
    user.field("missing_values").fill("-999")
    user.field("model").select_option("linear")
    with user.failing("**/datasets", "POST"):
        user.press("Train")
        user.shows("Nothing was trained")
    user.press("Train")
    model = embedded_api.model_of({"id": user.id("jobs")})
    assert model["inputs"][0] == {"name": "zip", "type": "category"} and model["spec"]["model"] == "linear"
    assert embedded_api.items(f"/datasets/{model['dataset_id']}/rows")[1]["size"] is None
    assert not embedded_api.items("/jobs", dataset_id=first)
    user.page.go_back()
    assert user.id("datasets") == model["dataset_id"]
    expect(user.field("model")).to_have_value("linear")


def test_train_waits_for_a_correction_that_is_being_stored(user, embedded_api):
    first = embedded_api.upload(files.csv(ZIPS))["id"]
    user.open(embedded_api, f"datasets/{first}")
    user.page.get_by_label("Type of zip").select_option("category")
    with user.slow("**/datasets", "POST") as held:
        user.double_click("Read it again")
        user.page.get_by_label("Type of size").select_option("category")
        user.press("Train")
        expect(user.page.locator("form[aria-busy=true]")).to_have_count(2)
    assert [each["type"] for each in trained_on(user, embedded_api)["columns"]] == ["category"] * 3
    assert len(held) == 1 and not embedded_api.items("/jobs", dataset_id=first)
