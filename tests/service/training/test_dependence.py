"""With default settings, held-out figures come true where rows are not independent."""

from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import WDBC, files, pictures, traps
from tests.support.api import codes, problem
from tests.support.tables import FAMILIES, customers, stored, trained

SHUFFLE = {"validation": {"split": "rows"}}


def rule(seed=0, **fields):
    made = traps.Rule(np.random.default_rng(seed))
    vars(made).update(fields)
    return made


def on_fresh(api, model, frame):
    return api.evaluate(model, stored(api, frame))


def comes_true(api, model, frame):
    low, high = model["validation"]["error_interval"]
    return low < on_fresh(api, model, frame)["error_rate"] < high


def trains_again(api, model):
    again, how = api.train(model["spec"]), itemgetter("by", "column")
    scores = [api.predict(each, dataset_id=model["dataset_id"])["scores"] for each in (model, again)]
    return how(again["split"]) == how(model["split"]) and np.allclose(*scores, atol=0.05)


def inputs(model):
    return [each["name"] for each in model["inputs"]]


def test_an_oversampled_class_stays_in_one_fold(embedded_api):
    source = rule(3, level=-2.6)
    frame, fresh = (traps.oversampled(source.table(rows), source.random) for rows in (300, 4000))
    auto = {"model": "auto", "auto": {"families": ["linear", "forest"]}}
    model, fooled = (
        trained(embedded_api, frame, **auto),
        trained(embedded_api, frame, model="forest", **SHUFFLE),
    )
    assert model["split"]["by"] == "copies" and model["validation"]["rows"] == len(frame)
    assert comes_true(embedded_api, model, fresh) and not comes_true(embedded_api, fooled, fresh)
    assert model["split"]["shuffled_error_rate"] == pytest.approx(fooled["validation"]["error_rate"], abs=0.1)
    linear = trained(embedded_api, frame)
    assert (
        on_fresh(embedded_api, model, fresh)["log_loss"]
        < 1.1 * on_fresh(embedded_api, linear, fresh)["log_loss"]
    )


def test_three_rows_that_were_drawn_a_hundred_times_are_copies(embedded_api):
    source = rule()
    frame = traps.oversampled(traps.frame(source.features(300), np.arange(300) < 3), source.random)
    model = trained(embedded_api, frame, model="boosting")
    assert model["split"]["by"] == "copies" and model["validation"]["error_rate"] > 0.3


@pytest.mark.parametrize("family", ["boosting", "forest", "mlp"])
def test_a_file_appended_to_itself_gives_the_single_files_model(embedded_api, family):
    once = customers(600)
    twice = pd.concat([once, once]).assign(id=range(1200))  # a loader has numbered them afresh
    single, double = (trained(embedded_api, each, **FAMILIES[family]) for each in (once, twice))
    scores = [
        embedded_api.predict(each, dataset_id=single["dataset_id"])["scores"] for each in (single, double)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)
    if held := single["validation"]:
        assert double["validation"]["rows"] == 1200
        assert double["validation"]["error_interval"] == pytest.approx(held["error_interval"], abs=1e-3)


def test_credit_appended_to_itself_gets_about_the_same_rounds(embedded_api, test_data):
    once = pd.read_csv(test_data / "suite/credit.train.csv.gz").rename(columns={"label": "y"})
    single, double = (
        trained(embedded_api, each, model="boosting") for each in (once, pd.concat([once, once]))
    )
    assert double["spec"]["boosting"]["rounds"] == pytest.approx(
        single["spec"]["boosting"]["rounds"], rel=0.5
    )
    assert double["validation"]["log_loss"] == pytest.approx(single["validation"]["log_loss"], rel=0.03)


def test_copies_leave_a_stated_objective_as_it_is(embedded_api):
    frame = traps.copies(np.random.default_rng(0)).training
    merged, plain = (
        trained(embedded_api, frame, C=1, epsilon=1e-9, **each) for each in ({"validation": {}}, SHUFFLE)
    )
    assert merged["split"]["by"] == "copies" and merged["lambda"] == pytest.approx(plain["lambda"])
    assert merged["metrics"]["objective"] == pytest.approx(plain["metrics"]["objective"], rel=1e-7)
    assert merged["risk_bound"] is None and plain["risk_bound"]


def noise_in_triplicate(kind):
    random = np.random.default_rng(0)
    order, labels = random.permutation(360) % 120, random.integers(2, size=120)
    values = random.normal(size=(120, 60))
    if kind == "text":
        texts = [" ".join(f"word{each}" for each in random.integers(300, size=12)) for _ in labels]
        cased = [texts[row].upper() if at % 2 else texts[row] for at, row in enumerate(order)]
        return files.table(note=cased, y=labels[order])
    if kind == "pictures":
        saved = [pictures.saved(random.integers(0, 256, (8, 8, 3), np.uint8)) for _ in labels]
        return "all.zip", pictures.zipped(
            {f"c{labels[row]}/{at}.png": saved[row] for at, row in enumerate(order)}
        )
    if kind == "sparse":
        return files.libsvm((values * (values > 1))[order], labels[order])
    return files.npz(X=values[order], y=labels[order])


@pytest.mark.parametrize("kind", ["text", "dense", "sparse", "pictures"])
def test_copies_are_found_in_every_kind_of_data(embedded_api, kind):
    dataset = embedded_api.upload(noise_in_triplicate(kind))
    spec = {"dataset_id": dataset["id"], "model": "forest"} | ({"target": "y"} if kind == "text" else {})
    model = embedded_api.train(spec)
    assert model["split"]["by"] == "copies" and model["split"]["shuffled_error_rate"] < 0.2
    assert model["validation"]["error_rate"] > 0.35 and "no_better_than_constant" in codes(model)
    assert embedded_api.evaluate(model, dataset)["seen_rows"] == 360


@pytest.mark.parametrize("spell", [str, lambda name: int(name[1:])], ids=["strings", "numbers"])
@pytest.mark.parametrize("name", ["patient_id", "case"])
def test_patients_are_held_out_whole(embedded_api, name, spell):
    source = rule(1)
    frame = traps.visits(source, 312, 6.2, 0.8, name=name)
    fresh = traps.visits(source, 1500, 2, 0.8, first=312, name=name)
    frame[name] = frame[name].map(spell)
    model = trained(embedded_api, frame, model="boosting")
    assert (model["split"]["by"], model["split"]["column"]) == ("group", name) and name in model["split"][
        "reason"
    ]
    assert [each["column"] for each in model["left_out"]] == [name] and name not in inputs(model)
    chances = np.array(
        embedded_api.predict(model, dataset_id=stored(embedded_api, fresh)["id"])["probabilities"]
    )
    assert model["validation"]["auc"] == pytest.approx(roc_auc_score(fresh["y"], chances[:, 1]), abs=0.06)
    assert model["split"]["shuffled_error_rate"] < 0.3 * model["validation"]["error_rate"]
    assert model["spec"]["validation"]["group"] == name and trains_again(embedded_api, model)


@pytest.mark.parametrize("name", ["patient_id", "case"])
def test_ignoring_the_patient_does_not_hide_the_groups(embedded_api, name):
    source = rule(2)
    frame, fresh = (traps.visits(source, people, 6, 0.99, name=name) for people in (70, 700))
    model = trained(embedded_api, frame, model="forest", ignore=[name])
    assert (
        model["split"]["column"] == name and not model["left_out"] and comes_true(embedded_api, model, fresh)
    )


@pytest.mark.parametrize(
    ("name", "people", "each", "is_ignored"),
    [
        ("mouse_id", 25, 40, False),
        ("animal", 19, 10, False),
        ("case", 15, 30, True),
        ("item_id", 70, 6, True),
        ("USUBJID", 70, 6, False),
    ],
)
def test_groups_are_found_whatever_their_number_and_name(embedded_api, name, people, each, is_ignored):
    frame = traps.visits(rule(2), people, each, 0.99, name=name)
    split = trained(embedded_api, frame, model="forest", ignore=[name] * is_ignored)["split"]
    assert (split["by"], split["column"]) == ("group", name)


def test_whoever_is_to_be_recognised_is_no_group(embedded_api):
    random, speaker = np.random.default_rng(0), np.arange(300) % 30
    frame = traps.frame(random.normal(size=(30, 8))[speaker] + 0.1 * random.normal(size=(300, 8)), speaker)
    model = trained(embedded_api, frame.assign(speaker_id=speaker, y=speaker), ignore=["speaker_id"])
    assert model["split"]["by"] == "rows" and model["validation"]["error_rate"] < 0.05


def test_too_many_folds_for_a_found_group_are_refused_with_a_way_on(embedded_api):
    frame = traps.visits(rule(2), 8, 20, 0.9)
    spec = {"dataset_id": stored(embedded_api, frame)["id"], "target": "y", "validation": {"folds": 10}}
    job = embedded_api.finish(embedded_api.submit(spec))
    assert all(each in job["error"]["message"] for each in ("patient_id", "validation.split"))
    assert trained(embedded_api, frame, validation={"folds": 10, "split": "rows"})["validation"]


def test_a_few_people_followed_over_time_are_held_out_in_time_too(embedded_api):
    random, day = np.random.default_rng(0), np.arange(60).repeat(20)
    labels = 3 * traps.wandering(random, 60, 1, 8)[day, 0] + random.logistic(size=1200) > 0
    dates = pd.date_range("2020-01-01", periods=60)[day]
    frame = traps.frame(random.normal(size=(1200, 3)), labels, user_id=np.arange(1200) % 20, date=dates)
    asked = trained(embedded_api, frame)["spec"]["validation"]
    assert (asked["group"], asked["time"]) == ("user_id", "date")


def test_a_persons_own_weeks_make_no_order_in_time(embedded_api):
    frame = traps.visits(rule(2), 50, 12, 0.9)
    frame["date"] = pd.date_range("2020-01-01", periods=len(frame))
    asked = trained(embedded_api, frame)["spec"]["validation"]
    assert (asked["group"], asked["time"]) == ("patient_id", None)


def test_a_patient_without_an_id_is_a_group_of_one(embedded_api):
    frame = traps.visits(rule(2), 70, 6, 0.99)
    frame.loc[::50, "patient_id"] = None
    model = trained(embedded_api, frame)
    assert model["split"]["column"] == "patient_id"
    assert trains_again(embedded_api, model)


def test_where_the_same_patients_come_again_they_can_be_a_feature(embedded_api):
    frame = traps.visits(rule(2), 70, 6, 0.5)
    model = trained(embedded_api, frame, **SHUFFLE)
    assert model["split"]["by"] == "rows" and "patient_id" in inputs(model) and not model["left_out"]
    used = trained(embedded_api, frame, use=["patient_id"])
    assert used["split"]["by"] == "group" and "patient_id" in inputs(used)


def random_walks(days, seed):
    """The label runs in streaks, and has nothing to do with them."""
    random = np.random.default_rng(seed)
    labels = (random.random(days) < 0.06).cumsum() % 2 == 1
    return traps.frame(random.normal(size=(days, 6)).cumsum(axis=0), labels)


@pytest.mark.parametrize("clock", ["ignored date", "date", "day", "file", "matrix"])
def test_days_are_held_out_in_time(embedded_api, clock):
    frame, spec, column = random_walks(600, 0), {"model": "forest"}, None
    if clock.endswith(("date", "day")):
        column = clock.split()[-1]
        frame[column] = range(600) if column == "day" else pd.date_range("2020-01-01", periods=600)
        frame, spec = (
            frame.sample(frac=1, random_state=0),
            spec | {"ignore": [column] * (clock == "ignored date")},
        )
    if clock == "matrix":
        dataset = embedded_api.upload(
            files.npz(X=frame.drop(columns="y").to_numpy(), y=1 * (frame["y"] == "yes"))
        )
        model = embedded_api.train(spec | {"dataset_id": dataset["id"]})
    else:
        model = trained(embedded_api, frame, **spec)
    held, split = model["validation"], model["split"]
    assert (split["by"], split["column"], model["spec"]["validation"]["time"]) == ("time", column, column)
    assert held["error_interval"][0] < 0.5 < held["error_interval"][1] and split["shuffled_error_rate"] < 0.25
    assert ("date" in inputs(model)) == (clock == "date")
    assert trains_again(embedded_api, model)


@pytest.mark.parametrize("name", ["created_at", "order_date", "day_index", "TransactionDT"])
def test_a_time_may_be_a_number(embedded_api, name):
    days = pd.date_range("2020-01-01", periods=600)
    times = {"created_at": 1.6e9 + 86400 * np.arange(600), "order_date": days.strftime("%Y%m%d").astype(int)}
    times |= {
        "day_index": range(600),
        "TransactionDT": np.random.default_rng(0).integers(1, 999, 600).cumsum(),
    }
    frame = random_walks(600, 0).assign(**{name: times[name]}).sample(frac=1, random_state=0)
    assert trained(embedded_api, frame, model="forest")["split"]["column"] == name


def test_a_class_that_begins_late_does_not_hide_the_order(embedded_api):
    frame = random_walks(600, 0).assign(date=pd.date_range("2020-01-01", periods=600))
    frame.loc[[580, 590, 595], "y"] = "new"
    model = trained(embedded_api, frame, model="forest")
    assert model["split"]["by"] == "time" and trains_again(embedded_api, model)


def test_where_the_rule_has_changed_the_figures_are_of_the_latest_rows(embedded_api):
    x = np.random.default_rng(0).normal(size=(1200, 1))
    labels = (x[:, 0] > 0) ^ (np.arange(1200) >= 1000)
    model = trained(embedded_api, traps.frame(x, labels, date=pd.date_range("2020-01-01", periods=1200)))
    assert model["validation"]["error_rate"] > 0.9 and model["validation"]["rows"] == 200


def test_a_group_and_a_time_together_keep_both_apart(embedded_api):
    frame = traps.visits(rule(2, slopes=0.0 * rule(2).slopes, bend=0.0, level=0.0), 200, 6, 0.999)
    frame["day"] = np.random.default_rng(0).integers(1000, size=len(frame))
    in_time, both = (
        trained(embedded_api, frame, model="forest", validation={"time": "day"} | more)["validation"]
        for more in ({}, {"group": "patient_id"})
    )
    assert in_time["error_rate"] < 0.15 and both["error_rate"] > 0.3


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "reference"])
def test_an_identifier_is_no_feature_unless_use_names_it(embedded_api, name):
    frame = pd.read_csv(WDBC).rename(columns={"diagnosis": "y"}).sample(frac=1, random_state=0)
    frame = pd.concat([frame[:400].sort_values("y"), frame[400:]])
    frame[name] = [f"r-{each}" for each in range(569)] if name == "reference" else range(1, 570)
    model = trained(embedded_api, frame[:400], model="boosting")
    assert [each["column"] for each in model["left_out"]] == [name] and name not in inputs(model)
    made = on_fresh(embedded_api, model, frame[400:])["error_rate"]
    assert model["split"]["by"] == "rows" and model["validation"]["error_rate"] == pytest.approx(
        made, abs=0.04
    )
    used = embedded_api.train(model["spec"] | {"use": [name]})
    assert name in inputs(used) and not used["left_out"]


@pytest.mark.parametrize("flaw", ["a tie", "gaps", "missing", "restart"])
def test_an_identifier_need_not_be_perfect(embedded_api, flaw):
    frame, ids = rule().table(400).sort_values("y"), np.arange(400.0)
    name = "Unnamed: 0" if flaw == "restart" else "ticket"
    frame[name] = {
        "a tie": np.maximum(ids, 1),
        "gaps": np.random.default_rng(0).integers(1, 500, 400).cumsum(),
        "missing": np.where(ids % 7, ids, np.nan),
        "restart": ids % 250,
    }[flaw]
    assert [each["column"] for each in trained(embedded_api, frame)["left_out"]] == [name]


@pytest.mark.parametrize(
    ("name", "mean", "digits"),
    [
        ("months_as_customer", 60, 0),
        ("num_customer", 60, 0),
        ("cost_per_user", 6, 1),
        ("platelet_number", 3e6, 0),
    ],
)
def test_a_measurement_is_no_identifier(embedded_api, name, mean, digits):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 3))
    frame = traps.frame(x[:, 1:], 3 * x[:, 0] + random.logistic(size=600) > 0)
    model = trained(embedded_api, frame.assign(**{name: (mean * (1 + x[:, 0] / 4)).round(digits)}))
    assert model["split"]["by"] == "rows" and name in inputs(model)


@pytest.mark.parametrize(("spec", "said"), [({"use": ["nose"]}, "noise"), ({"use": ["y"]}, "the target")])
def test_use_must_name_a_column_that_can_be_a_feature(embedded_api, spec, said):
    spec = spec | {"dataset_id": stored(embedded_api, customers(50))["id"], "target": "y"}
    assert said in problem(embedded_api.post("/train", json=spec))


@pytest.mark.parametrize("family", ["linear", "mlp", "auto"])
def test_a_date_counts_as_the_nearest_that_training_saw(embedded_api, family):
    random, days = np.random.default_rng(0), pd.date_range("2024-03-01", "2024-06-30").repeat(8)
    x = random.normal(size=(len(days), 1))
    labels = x[:, 0] + np.linspace(-3, -1.5, len(days)) + random.logistic(size=len(days)) > 0
    model = trained(embedded_api, traps.frame(x, labels, date=days), **FAMILIES[family])
    dates = ["2023-12-01", "2024-03-01", "2024-06-30", "2024-09-15"]
    reply = embedded_api.predict(model, instances=[[date, 0.0] for date in dates])
    (before,), (first,), (last,), (after,) = reply["scores"]
    assert before == first < last == after and not codes(reply)


@pytest.mark.parametrize("column", ["shop", "country", "store_id", "colour", "occupation_id"])
def test_an_ordinary_category_is_no_group(embedded_api, column):
    random = np.random.default_rng(0)
    count = 100 if column == "store_id" else 25
    levels, x = random.integers(count, size=1000), random.normal(size=(1000, 2))
    labels = 5 * random.normal(size=count)[levels] + x[:, 0] + random.logistic(size=1000) > 0
    model = trained(embedded_api, traps.frame(x, labels, **{column: [f"v{each}" for each in levels]}))
    assert model["split"]["by"] == "rows" and column in inputs(model)


@pytest.mark.parametrize(
    ("rows", "width", "alike"), [(2000, 3, 0), (600, 9, 0), (3000, 14, 0), (1000, 12, 1)]
)
def test_yes_or_no_rows_repeat_by_chance(embedded_api, rows, width, alike):
    def answers(seed):
        random = np.random.default_rng(seed)
        values = 1 * (random.normal(size=(rows, width)) + alike * random.normal(size=(rows, 1)) > 0.3)
        return traps.frame(values, values[:, 0] ^ values[:, 1] ^ (random.random(rows) < 0.1))

    model = trained(embedded_api, answers(0), **FAMILIES["forest"])
    assert model["split"]["by"] == "rows"
    assert on_fresh(embedded_api, model, answers(1))["error_interval"]
    assert on_fresh(embedded_api, model, answers(0))["error_interval"] is None


@pytest.mark.parametrize("by", ["y", "spend", "plan"])
def test_a_sorted_file_is_not_in_time(embedded_api, by):
    frame = customers().assign(birth_date=lambda each: pd.to_datetime(each["spend"] * 300, unit="D").dt.date)
    assert trained(embedded_api, frame.sort_values(by))["split"]["by"] == "rows"


def test_an_interval_counts_patients(embedded_api):
    """A patient's rows are all but equal, so six of them tell no more than one."""
    once = rule(1).table(300).assign(patient=range(300))
    six = once.loc[once.index.repeat(6)].assign(x0=lambda each: each["x0"] + 1e-4 * (np.arange(1800) % 6))
    single, model = (trained(embedded_api, each, validation={"group": "patient"}) for each in (once, six))
    width = np.ptp(single["validation"]["error_interval"])
    assert np.ptp(model["validation"]["error_interval"]) == pytest.approx(width, rel=0.05)
    on_once, on_six = (
        on_fresh(embedded_api, model, each.assign(x1=each["x1"] + 0.01)) for each in (once, six)
    )
    assert on_six["error_interval"] == pytest.approx(on_once["error_interval"], abs=0.005)


def test_a_model_knows_its_training_rows_in_any_file(embedded_api):
    frame, fresh = map(rule().table, (500, 500))
    model = trained(embedded_api, frame, model="forest")
    embedded_api.delete(f"/datasets/{model['dataset_id']}")
    reordered = frame.iloc[::-1, ::-1].assign(note="more")
    again = embedded_api.evaluate(model, embedded_api.upload(files.parquet(reordered.to_dict("list"))))
    assert (again["seen_rows"], again["error_interval"], codes(again)) == (500, None, ["seen_rows"])
    for count in (0, 1, 40):
        mixed = on_fresh(embedded_api, model, pd.concat([fresh, frame[:count]]))
        assert mixed["seen_rows"] == count and (mixed["error_interval"] is None) == bool(count)


@pytest.mark.parametrize("spec", [{"C": 1}, SHUFFLE], ids=["nothing held out", "a shuffle"])
def test_copies_in_training_do_not_pass_for_chance(embedded_api, spec):
    frame = rule().table(300)
    model = trained(embedded_api, pd.concat([frame, frame]), **spec)
    assert on_fresh(embedded_api, model, frame[:100])["error_interval"] is None


def test_a_validation_dataset_that_was_trained_on_gets_no_interval(embedded_api):
    frame = customers(500)
    model = trained(embedded_api, frame, validation={"dataset_id": stored(embedded_api, frame[:200])["id"]})
    assert model["split"]["by"] == "dataset"
    assert (model["validation"]["seen_rows"], model["validation"]["error_interval"]) == (200, None)
