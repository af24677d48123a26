"""Made-up sources of rows, and whether a model's figures come true on fresh ones."""

from operator import itemgetter

import numpy as np

from tests.support import traps
from tests.support.tables import stored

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
