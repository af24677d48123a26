"""A made-up table of customers, on which the right answers are known."""

import numpy as np
import pandas as pd

from riskmin.solvers.families.model_types import MODEL_TYPES

OF_TABLES = [name for name, family in MODEL_TYPES.items() if not family.needs_image]


def customers(rows=1500, seed=0):
    """`spend` and `plan` decide who is `gone`, and `noise` says nothing. The rarer label sorts first."""
    random = np.random.default_rng(seed)
    spend, plan = (
        random.normal(50, 10, rows).round(2),
        random.choice(["a", "b", "c"], rows, p=[0.7, 0.2, 0.1]),
    )
    odds = (spend - 50) / 5 + 2 * (plan == "c") - 2.5
    label = np.where(odds + random.logistic(size=rows) > 0, "gone", "stays")
    return pd.DataFrame({"spend": spend, "plan": plan, "noise": random.random(rows).round(3), "y": label})


def stored(api, frame, **options):
    return api.upload(("table.csv", frame.to_csv(index=False).encode()), **options)


def trained(api, frame, **spec):
    return api.train({"dataset_id": stored(api, frame)["id"], "target": "y"} | spec)


FAMILIES = {
    "linear": {},
    "hinge": {"loss": "hinge", "C": 1},
    "additive": {"model": "additive"},
    "kernel": {"model": "kernel", "C": 1},
    "mlp": {"model": "mlp", "mlp": {"hidden": [8]}},
    "forest": {"model": "forest", "forest": {"trees": 40, "min_leaf": 10}},
    "boosting": {"model": "boosting"},
    "auto": {"model": "auto", "auto": {"families": ["linear", "boosting"]}},
}
