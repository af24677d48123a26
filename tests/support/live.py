"""An alias that keeps a log, as its callers see it."""

import uuid
from functools import cache

import numpy as np

from tests.support import files
from tests.support.api import expect

ROWS = [{"order": f"a{at}", "size": at - 2.5, "zip": "01234", "note": {"at": at}} for at in range(6)]


def shop(rows=60):
    sizes = np.linspace(-3, 3, rows).round(2).tolist()
    return {
        "size": sizes,
        "zip": ["01234", "9A"] * (rows // 2),
        "paid": ["yes" if x > 0 else "no" for x in sizes],
    }


@cache
def shop_model(api):
    return api.train({"dataset_id": api.upload(files.csv(shop()))["id"], "target": "paid", "C": 1})


class Live:
    def __init__(self, api, model, **log):
        self.api, self.name = api, uuid.uuid4().hex
        self.path = f"/aliases/{self.name}"
        self.put(model_id=model["id"], log=log)

    def put(self, **body):
        return expect(self.api.put(self.path, json=body))

    def ask(self, instances=None, **body):
        return self.api.predict({"id": self.name}, instances=instances, **body)

    def tell(self, *pairs, **body):
        body = body or {"outcomes": [{"id": id, "label": label} for id, label in pairs]}
        counts = expect(self.api.post(f"{self.path}/outcomes", json=body))
        return counts["matched"], counts["unmatched"]

    def rows(self, **query):
        return self.api.items(f"{self.path}/log", **query)[::-1]

    def column(self, name):
        return [row[name] for row in self.rows()]
