import base64
import csv
import io
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest

from riskmin import offline
from riskmin.service.models.report import formats, plots
from tests.support.api import problem
from tests.support.files import npz
from tests.support.needs import needs
from tests.support.record_release import RELEASES

AGE, PLAN = "$\\x{$ <script>a</script>", 'it\'s "計画" $(ls)'
LABELS = ["<b>no", "{{ 7 * 7 }}&amp;"]
PARTS = {"data", "held-out", "calibration", "guarantee", "subgroups", "effects", "odds-ratios", "certificate"}


class Page(HTMLParser):
    """The text under each heading's id, the cells of the tables' rows, and the commands."""

    def __init__(self, text):
        super().__init__()
        self.elements, self.rows, self.commands, self._texts, self._open = [], [], [], {"": ""}, None
        self.feed(text)
        self.parts = {id: " ".join(text.split()) for id, text in self._texts.items()}

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "h2":
            self._texts[dict(attributes)["id"]] = ""
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th", "pre"):
            self._open = self.commands if tag == "pre" else self.rows[-1]
            self._open.append("")

    def handle_endtag(self, tag):
        if tag in ("td", "th", "pre"):
            self._open = None

    def handle_data(self, data):
        self._texts[next(reversed(self._texts))] += data
        if self._open is not None:
            self._open[-1] += data

    def row(self, first):
        return next(row[1:] for row in self.rows if row[0] == first)


def table(seed, rows=300):
    random, text = np.random.default_rng(seed), io.StringIO()
    ages, plans = random.normal(size=rows), random.integers(3, size=rows)
    labels = np.take(LABELS, (ages + plans - 1 + random.logistic(size=rows) > 0).astype(int))
    cells = zip(ages, np.take(["<i>", "<img src=//a>", "ب"], plans), labels, strict=True)
    csv.writer(text).writerows([(AGE, PLAN, "y"), *cells])
    return "a 'b'.csv", text.getvalue().encode()


def report(api, model, **query):
    return Page(api.get(f"/models/{model['id']}/report", params=query).raise_for_status().text)


@pytest.fixture(scope="module")
def spec(embedded_api):
    return {"dataset_id": embedded_api.upload(table(0))["id"], "target": "y", "name": "</title><script>"}


@pytest.fixture(scope="module")
def model(embedded_api, spec):
    return embedded_api.train(spec | {"penalty": "none", "validation": {"folds": 3}})


@pytest.fixture(scope="module")
def later(embedded_api):
    return embedded_api.upload(table(1))


@pytest.fixture(scope="module")
def page(embedded_api, model, later):
    needs("time")
    return report(embedded_api, model, dataset_id=later["id"], by=PLAN)


def test_its_figures_are_those_of_the_other_routes(embedded_api, model, later, page):
    held, path = model["validation"], f"/models/{model['id']}"
    interval = "{:.1%} to {:.1%}".format(*held["error_interval"])
    assert page.row("Error rate")[:3] == [
        f"{held['error_rate']:.1%}",
        interval,
        f"{held['baseline_error_rate']:.1%}",
    ]
    assert page.row("AUC")[1] == "{:.3f} to {:.3f}".format(*held["auc_interval"])
    assert [page.row(label) for label in LABELS] == [list(map(str, row)) for row in held["confusion"]]
    for group in embedded_api.evaluate(model, later, by=PLAN)["groups"]:
        cells = page.row(group["value"])
        assert cells[:2] == [str(group["rows"]), f"{group['error_rate']:.1%}"]
        assert cells[-2:] == [f"{group['false_positive_rate']:.1%}", f"{group['recall'][1]:.1%}"]
    ratio = embedded_api.items(f"{path}/odds_ratios")[0]
    shown = next(row for row in page.rows if row[:2] == [AGE, ""])
    assert float(shown[2]) == pytest.approx(ratio["odds_ratio"], rel=0.005)
    worst = embedded_api.read(f"{path}/held_out", worst=True)["items"][0]
    assert page.row(str(worst["line"]))[:2] == [worst["label"], f"{worst['probability']:.1%}"]
    assert "trained on none of these rows" in page.parts["evaluation"]


def test_users_text_stays_text_and_nothing_is_loaded(page):
    assert not {"script", "i", "iframe", "object"} & {tag for tag, _ in page.elements}
    addresses = [own[name] for _, own in page.elements for name in ("src", "href") if name in own]
    assert len(addresses) >= 4 and all(each.startswith(("data:", "#")) for each in addresses)
    assert any(own.get("content", "").startswith("default-src 'none'") for _, own in page.elements)
    assert all(each in page.parts["data"] for each in (AGE, PLAN, *LABELS))


def test_its_commands_are_quoted_and_its_spec_trains_the_same_model(embedded_api, model, page):
    train, again = page.commands
    words = shlex.split(again.splitlines()[0])
    assert words == ["riskmin", "report", model["id"], "./a 'b'.csv", f"--by={PLAN}", "-o", "report.html"]
    second = embedded_api.train(json.loads(shlex.split(train)[-1]))
    assert second["spec"] == model["spec"]
    assert second["metrics"]["objective"] == pytest.approx(model["metrics"]["objective"])


def test_subgroups_need_a_dataset_with_that_column(embedded_api, model, later):
    path = f"/models/{model['id']}/report"
    assert "dataset" in problem(embedded_api.get(path, params={"by": PLAN}))
    assert "shoe" in problem(embedded_api.get(path, params={"by": "shoe", "dataset_id": later["id"]}))
    problem(embedded_api.get(path, params={"dataset_id": "none"}), 404)


def test_a_bundle_gives_the_same_figures_as_its_claims(embedded_api, model, page, tmp_path):
    name, content = table(1)
    (tmp_path / name).write_bytes(content)
    bundle = offline.load(embedded_api.get(f"/models/{model['id']}/export").content)
    text = bundle.report(tmp_path / name, by=PLAN, path=tmp_path / "report.html")
    own = Page(text)
    assert (tmp_path / "report.html").read_bytes() == text.encode()
    assert all(own.parts[id] == page.parts[id] for id in ("held-out", "subgroups", "effects", "odds-ratios"))
    assert "bundle's claim" in own.parts[""] and "bundle's claim" not in page.parts[""]
    assert "is not known" in own.parts["evaluation"] and "None are listed" in own.parts["labels"]


def test_a_guarantee_is_stated_and_missing_parts_say_why(embedded_api, spec):
    needs("time")
    model = embedded_api.train(spec | {"lambda": 0.01, "guarantee": {"sets": 0.9}})
    parts = report(embedded_api, model).parts
    assert all(model["guarantee"][name] in parts["guarantee"] for name in ("statement", "assumes"))
    assert model["validation"] is None and "no held-out figures" in parts[""]
    assert "not measured" in parts["calibration"] and "There are none" in parts["odds-ratios"]


def test_many_columns_and_classes_are_cut_to_what_can_be_read(embedded_api):
    needs("time")
    random, labels = np.random.default_rng(0), np.arange(300) % 60
    lines = [",".join([*(f"x{at}" for at in range(200)), "y"])]
    lines += [",".join([*map(str, random.integers(99, size=200)), f"c{label}"]) for label in labels]
    dataset = embedded_api.upload(("wide.csv", "\n".join(lines).encode()))
    fields = {"target": "y", "lambda": 1.0, "validation": {"fraction": 0.4, "split": "rows"}}
    model = embedded_api.train({"dataset_id": dataset["id"]} | fields)
    embedded_api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    page = report(embedded_api, model)
    assert len(page.rows) < 100 and max(map(len, page.rows)) < 8
    assert "It is not here" in page.parts["data"] and "too many scores" in page.parts["effects"]


def test_a_separated_columns_weights_are_named_and_not_printed(embedded_api):
    needs("time")
    lines = [f"{row % 7},{'rare' if row in (1, 3) else 'usual'},{row % 2}" for row in range(60)]
    dataset = embedded_api.upload(("rare.csv", "\n".join(["size,kind,y", *lines]).encode()))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "penalty": "none"})
    parts = report(embedded_api, model).parts
    assert "without an estimate: kind." in parts["effects"] and "size" in parts["effects"]
    assert "rare" not in parts["effects"] and "withheld: separation" in parts["odds-ratios"]


def test_a_kernel_machine_is_tried_on_a_matrix(embedded_api):
    needs("time")
    features = np.random.default_rng(0).normal(size=(80, 3))
    dataset = embedded_api.upload(npz(X=features, y=(features[:, 2] > 0).astype(int)))
    model = embedded_api.train({"dataset_id": dataset["id"], "model": "kernel", "lambda": 0.01})
    page = report(embedded_api, model, dataset_id=dataset["id"])
    assert next(row[0] for row in page.rows if row[0].startswith("column")) == "column 2"
    assert "Partial dependence" in page.parts["effects"] and "its own training dataset" in page.parts[""]


@pytest.mark.parametrize("name", ["forest", "numbered-blend", "images", "table"])
def test_the_last_releases_models_have_reports(name):
    needs("time")
    bundle = offline.load(RELEASES / "e4fc101/bundles" / f"{name}.riskmin")
    parts = Page(bundle.report()).parts
    assert all(len(parts[id].split()) > 6 for id in PARTS)
    assert ("did not look for copies" in parts["held-out"]) == bool(bundle.info["validation"])


@pytest.mark.parametrize("ratio", [1.0000312, 0.99871, 1.0, 2.5, 312.0, 4e-9])
def test_a_ratio_keeps_its_distance_from_one(ratio):
    written = float(formats.FILTERS["ratio"](ratio))
    assert written - 1 == pytest.approx(ratio - 1, rel=0.02) and written == pytest.approx(ratio, rel=0.01)


def test_plots_are_the_same_in_threads_and_under_a_users_style():
    needs("time")
    from matplotlib import rc_context

    def plot(_=None):
        return plots.against_diagonal([0, 1], [0, 1], "across", "up")

    alone = plot()
    with rc_context({"text.usetex": True, "font.size": 40}), ThreadPoolExecutor(3) as pool:
        assert set(pool.map(plot, range(3))) == {alone}
    assert re.search(b"<text[^>]*>across<", base64.b64decode(alone.partition(",")[2]))
