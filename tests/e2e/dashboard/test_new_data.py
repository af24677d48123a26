"""Trying a model on a row or a file."""

import pytest
from playwright.sync_api import expect

from tests.support import files
from tests.support.tables import customers, trained


@pytest.fixture(scope="module")
def models(embedded_api):
    return [trained(embedded_api, customers(60), C=each)["id"] for each in (1, 2, 3)]


@pytest.mark.parametrize("presses_again", [False, True])
def test_the_file_that_was_chosen_last_is_scored(user, embedded_api, models, presses_again):
    held = []
    user.open(embedded_api, f"models/{models[0]}/data")
    user.page.route("**/datasets", lambda route: held.append(route), times=1)
    user.choose("file", ("first.csv", customers(30).to_csv(index=False).encode()))
    with user.page.expect_request("**/datasets"):
        user.press("Evaluate")
    user.choose("file", ("second.csv", customers(40).to_csv(index=False).encode()))
    if presses_again:
        user.press("Evaluate")
        user.shows("of 40 rows")
    held[0].continue_()
    user.shows("It is stored" if presses_again else "of 40 rows")
    user.lacks("of 30 rows")
    assert len(user.downloaded("Download the answers").splitlines()) == 41


@pytest.mark.parametrize(
    ("dialect", "row"),
    [
        ({"delimiter": " "}, '1.5  "Bonn, ""old""" NA'),
        ({}, 'no,1.5,"Bonn, ""old""",NA'),
        ({"delimiter": ";", "decimal": ","}, '1,5;"Bonn, ""old""";NA'),
        ({"delimiter": ";", "decimal": ","}, 'no\t1,5\tBonn, "old"\t\r\n'),
    ],
)
def test_a_pasted_row_is_read_as_the_file_was(user, embedded_api, dialect, row):
    towns = ['Bonn, "old"', "Ulm", "Ulm"] * 6
    table = {"y": ["no", "yes"] * 9, "a": [1.25, 9.5] * 9, "town": towns, "b": [3, 4, 5] * 6}
    dataset = embedded_api.upload(files.csv(table, **dialect), **dialect)
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1})
    user.open(embedded_api, f"models/{model['id']}/try")
    user.page.get_by_label("Paste a row").fill("1,2\n3,4")
    user.shows("more than one line")
    user.page.get_by_label("Paste a row").fill(row)
    with user.page.expect_response("**/predict") as reply:
        user.press("Predict")
    assert (
        reply.value.json()["scores"]
        == embedded_api.predict(model, instances=[[1.5, towns[0], None]])["scores"]
    )
    user.shows("Prediction: no")
    user.field("a").fill("much")
    user.lacks("Prediction:")
    user.press("Predict")
    expect(user.page.locator(".field:has([name=a]) [role=alert]")).to_contain_text('"much"')
    user.allow("422")
