"""Whatever the form displays is the spec that is trained.

A random walk edits the form, and prefers what it has not yet tried, so that it reaches every control.
What is sent, and what is trained, must be what a reader of the displayed words expects.
"""

import json
import random
from collections import Counter

from playwright.sync_api import expect

from riskmin.service.schemas.spec import FAMILY_OPTIONS, Spec
from tests.support import CHECKOUT, files
from tests.support.dashboard import MARKUP
from tests.support.training_form import FIELDS, LISTS, TRIED, displayed_spec

ROWS = range(120)
TABLE = {
    "__proto__": [row % 7 + 1 for row in ROWS],
    "a, b": [row * 37 % 101 / 4 for row in ROWS],
    "day": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in ROWS],
    "words": [f"some words about thing {row}" for row in ROWS],
    "topics": ["a|b", "b", "a|c", "c"] * 30,
    "grade": [1, 2, 3] * 40,
    "y": [MARKUP, "constructor"] * 60,
}
CLASSES = {name: sorted(set(cells)) for name, cells in TABLE.items()}
ROUNDS = [
    *[("y", model) for model in ("Linear", "Additive", "Kernel", "Boosting", "Forest")],
    *[("grade", model) for model in ("Neural network (mlp)", "Convolutional network (cnn)", "Linear")],
    *[("topics", model) for model in ("Kernel", "Linear")],
    ("y", "Automatic (auto)"),
]
FRACTIONS = (
    "Learning rate",
    "Columns tried at a split",
    "Share of lasso",
    "Momentum",
    "Tolerance",
    "Threshold",
)
# What an empty box says that the server will take, though the spec leaves it open.
IMPLIED = {"guarantee": {"confidence": 0.95}, "kernel": {"degree": 3, "coef0": 0}}
USUAL = {"split": "auto", "metric": "risk"}
FIXED = ("Column to predict", "Model", "A cell may list", "Columns to leave out")  # for a round


def meaning(spec):
    """With every default filled in, so that a default that is displayed equals one that is not sent."""
    spec = {name: value for name, value in spec.items() if value is not None}
    if spec["model"] in FAMILY_OPTIONS:
        spec.setdefault(spec["model"], {})
    if spec.get("penalty") == "elastic_net":
        spec.setdefault("l1_ratio", 0.5)
    fields = Spec.model_validate(spec).model_dump(exclude_none=True)
    return fields | {name: own | fields[name] for name, own in IMPLIED.items() if name in fields}


def texts_for(label):
    own = label.removesuffix(TRIED)
    if FIELDS.get(own) in LISTS:
        texts = ["2 3", "2 4"]
    else:
        texts = ["7", "57.1"] if "%" in own else ["0.25", "0.7"] if own in FRACTIONS else ["2", "3"]
    return [texts[0], ", ".join(texts)] if label.endswith(TRIED) else texts


class Walk:
    def __init__(self, user, api, seed):
        types = '{"topics": "tags", "words": "text"}'
        self.ids = [api.upload(files.csv(TABLE), types=types)["id"] for _ in "ab"]
        self.user, self.random = user, random.Random(seed)
        self.tried, self.first_seen = Counter(), {}
        # Of the server's datasets, which other tests add to, the form is to offer only these.
        user.page.route("**/datasets?*", lambda route: route.fulfill(json=api.read("/datasets", id=self.ids)))
        user.page.add_init_script(path=CHECKOUT / "tests/support/training_form.js")
        user.open(api, f"datasets/{self.ids[0]}")
        self.wait_for("y")

    def wait_for(self, target):
        """The target's classes and the list of datasets come after the form."""
        self.user.shows("any number of tags" if target == "topics" else f"has {len(CLASSES[target])} classes")
        expect(
            self.user.page.locator(".field", has_text="Dataset to judge on", has_not_text="·")
        ).to_have_count(0)
        self.do("look")

    def do(self, action, *given):
        result, self.shown = json.loads(self.user.page.evaluate(f"it => trainingForm.{action}(it)", given))
        return result

    def begin(self, target, model):
        for label, text in (("Column to predict", target), ("Model", model)):
            self.do("edit", next(each["at"] for each in self.shown if each["label"] == label), text)
        self.wait_for(target)
        is_picture = (target, model) == ("y", "Kernel")  # which only a table of numbers can be
        for box in [each for each in self.shown if each["group"] == "Columns to leave out"]:
            if box["shows"] != (is_picture and isinstance(TABLE[box["label"]][0], str)):
                self.do("edit", box["at"], None)

    def moves(self, controls):
        """Each has a name, by which it is counted."""
        for control in controls:
            name = control["group"], control["label"]
            self.first_seen.setdefault(name, len(self.tried))
            if control["options"]:
                yield from (((*name, text), control, text) for text in control["options"])
            elif control["type"] == "text":
                yield (*name, None), control, self.random.choice(texts_for(control["label"]))
            else:
                yield (*name, None), control, None

    def rank(self, group, label, text):
        """What is new comes first, and of that, what came into view last."""
        return self.tried[group, label, text] + (label == "Remove"), -self.first_seen[group, label]

    def step(self):
        """One edit, of what was refused if anything was. It says if the edit was new."""
        refused = [each for each in self.shown if each["isRefused"] and not each["label"].startswith("Add ")]
        free = [each for each in self.shown if not (each["group"] or each["label"]).startswith(FIXED)]
        moves = list(self.moves(refused or [each for each in free if each["label"] != "Remove"]))
        self.random.shuffle(moves)
        name, control, text = min(moves, key=lambda move: self.rank(*move[0]))
        self.tried[name] += 1
        self.do("edit", control["at"], text)
        return self.tried[name] == 1

    def rehearse(self):
        """The spec that Train would send, once the page itself has nothing to refuse."""
        for _ in range(100):
            if sent := self.do("rehearse"):
                return json.loads(sent)
            assert any(each["isRefused"] for each in self.shown), self.user.faults
            self.step()
        raise AssertionError("The form stays refused.")

    def expected(self):
        fields = [each for each in self.shown if each["type"] != "button"]
        spec = displayed_spec(fields, CLASSES, self.ids) | {"dataset_id": self.ids[0]}
        # A forest, and so `auto`, has held-out figures without asking.
        if spec["model"] in ("forest", "auto") and USUAL.items() >= spec["validation"].items():
            del spec["validation"]
        return spec


def flat(spec):
    groups = {name: own for name, own in spec.items() if isinstance(own, dict)}
    inner = {f"{name}.{key}": value for name, own in groups.items() for key, value in own.items()}
    return {name: value for name, value in spec.items() if name not in groups} | inner


def test_after_every_edit_the_request_is_what_is_displayed(user, embedded_api):
    walk, reached = Walk(user, embedded_api, seed=0), set()
    for target, model in ROUNDS:
        walk.begin(target, model)
        is_new = True
        while is_new:
            is_new = walk.step()
            sent = walk.rehearse()
            assert meaning(sent) == meaning(walk.expected())
            reached |= {*sent, *flat(sent)}
        if model == "Kernel":
            before = walk.shown
            user.page.reload()
            walk.wait_for(target)
            assert walk.shown == before
    wanted = {*Spec.model_json_schema()["properties"], *(path for path in FIELDS.values() if "*" not in path)}
    assert sorted({*wanted, "additive.monotone"} - reached) == []


def test_the_job_and_the_model_are_what_was_displayed(user, embedded_api):
    walk, models = Walk(user, embedded_api, seed=1), []
    user.allow("422|409")
    for target, model in ROUNDS[:5] * 2:
        user.press("Reset the options")
        walk.begin(target, model)
        for _ in range(6):
            walk.step()
        walk.rehearse()
        expected = walk.expected()
        with user.page.expect_response("**/train") as reply:
            user.press("Train")
        if not reply.value.ok:
            continue
        job = embedded_api.finish({"id": user.id("jobs")})
        assert meaning(job["spec"]) == meaning(expected)
        if job["model_id"]:
            models.append(embedded_api.read(f"/models/{job['model_id']}"))
            # A model's spec also has what was left open, and the winner of a search.
            stated = {path: value for path, value in flat(expected).items() if value not in ("auto", None)}
            searched = {"search", *expected.get("search", {})}
            used = flat(meaning(models[-1]["spec"]))
            for path in stated:
                if not {path, path.partition(".")[0]} & searched:
                    assert used[path] == stated[path], path
            assert models[-1]["validation"]
        user.page.go_back()
        walk.wait_for(target)
    assert len(models) >= 4
