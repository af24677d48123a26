"""Exported models also run under onnxruntime-web, as WebAssembly on Node.js."""

import json
from pathlib import Path

import numpy as np
import orjson

from riskmin.service.models.onnx_export import as_onnx
from tests.support.exports import check_outputs, feeds, new_shoppers, shoppers_table, train
from tests.support.needs import needs
from tests.support.processes import run

WEB = Path(__file__).with_name("web")
SPECS = [
    {"model": "forest", "forest": {"trees": 12, "min_leaf": 3}},
    {"model": "boosting", "boosting": {"rounds": 12, "levels": "sets", "ratios": 2}},
    {"lambda": 0.01, "scale": "robust", "missing": "indicator", "costs": {"class 0": {"class 1": 9}}},
    {"model": "additive", "additive": {"pairs": [["town", "length"], ["width", "length"]]}, "C": 1},
    {"model": "kernel", "C": 1, "calibrate": True, "validation": {"folds": 2}},
    {"model": "mlp", "mlp": {"hidden": [8]}, "max_epochs": 5, "scale": "unit_rows"},
]


def tensor(cells):
    kind = "string" if cells.dtype == object else cells.dtype.name
    return {"type": kind, "cells": cells.ravel().tolist(), "shape": cells.shape}


def test_every_family_answers_as_predict_does(tmp_path):
    needs("onnxruntime-web")
    models, instances, tasks = [train(shoppers_table(4), **spec) for spec in SPECS], new_shoppers(), []
    for number, trained in enumerate(models):
        (file := tmp_path / f"{number}.onnx").write_bytes(as_onnx(trained))
        inputs = {name: tensor(cells) for name, cells in feeds(trained, instances).items()}
        tasks.append({"file": str(file), "inputs": inputs})
    (tmp_path / "tasks.json").write_bytes(orjson.dumps(tasks))
    answers = json.loads(run(["node", WEB / "run.js", tmp_path / "tasks.json"]))
    for trained, outputs in zip(models, answers, strict=True):
        found = {name: np.reshape(each["cells"], each["shape"]) for name, each in outputs.items()}
        check_outputs(trained, instances, found)
