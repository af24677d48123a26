"""Models trained in this process, and their ONNX graphs compared with what /predict answers."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from riskmin.service.data.datasets import building as readers
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.models import signature
from riskmin.service.models.answers import Answers
from riskmin.service.models.onnx_export import as_onnx
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.run import Run
from tests.support import files

TOLERANCE = 1e-5
MISSING_VALUES = ["", "NA", "-999", "unknown"]


def dataset_of(file, **options):
    name, content = file
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        return readers.read(Files.uploaded(Path(folder, name), name, ReadOptions(**options), Limits()))


def sparse_matrix(values, labels):
    return replace(dataset_of(files.sparse_npz(values)), labels=np.asarray(labels))


def train(dataset, **spec):
    target = {"target": "y"} if dataset.kind == "table" else {}
    whole = Spec.model_validate({"dataset_id": "only"} | target | spec)
    return run_job(
        TrainingJob(whole, lambda _: dataset, Limits(), lambda _: lambda _, make: make()), Run()
    ).trained


def shoppers(rows, classes, seed):
    """Every column says something of `y`, and each has missing cells."""
    random = np.random.default_rng(seed)
    length, days = random.lognormal(size=rows), random.integers(18_000, 19_000, rows)
    width, town = length * random.uniform(0.6, 1.4, rows), random.integers(0, 40, rows)
    plan, member, taste = (
        random.integers(0, 3, rows),
        random.random(rows) < 0.4,
        random.normal(size=(rows, 3)),
    )
    signal = 4 * width / length + town % 3 + plan + member + (days - 18_000) / 400 + taste[:, 0]
    ranks = (signal + random.normal(0, 0.3, rows)).argsort().argsort()
    columns = {
        "length": length.tolist(),
        "town": [f"town-{each}" for each in town],
        "joined": days.astype("M8[D]").astype(str).tolist(),
        "taste": taste.tolist(),
        "label": [["basic", "café", "東京"][each] for each in plan],
        "width": width.tolist(),
        "member": member.tolist(),
        "_1": [0.3] * rows,
    }
    gappy = {
        name: [None if random.random() < 0.08 else cell for cell in cells] for name, cells in columns.items()
    }
    return files.records(gappy | {"y": [f"class {each}" for each in ranks * classes // rows]})


def table_of(records, **options):
    return dataset_of(("table.jsonl", "\n".join(map(json.dumps, records)).encode()), **options)


@cache
def shoppers_table(classes):
    return table_of(shoppers(400, classes, seed=0), missing_values=MISSING_VALUES)


@cache
def new_shoppers():
    rows = shoppers(200, 2, seed=1)
    changes = [
        {"town": "never-seen", "label": "new"},
        {"town": "unknown", "label": "NA", "member": ""},
        {"length": -999, "width": -999.0},
        {"joined": str(np.datetime64(-999, "D"))},
        {"member": "TRUE"},
        {"member": "False"},
        {"length": 0, "width": 0},
        {"length": 3, "width": 0},
        {"taste": [None, 1.5, -2]},
        dict.fromkeys(rows[0]),
    ]
    return rows + [row | change for change in changes for row in rows[:5]]


def feeds(trained, instances):
    """Instances as /predict takes them, as the graph's inputs."""
    if not trained.preprocessor.inputs:
        return {"X": np.array(instances, np.float32)}

    def cells(name, kind, width):
        own = [instance[name] for instance in instances]
        if kind == "date":
            return (np.array(own, "M8[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        if kind == "vector":
            return np.array([cell or [None] * width for cell in own], float)
        if kind == "number":
            return np.array(own, float)
        return np.array([json.dumps(cell) if isinstance(cell, bool) else cell or "" for cell in own], object)

    return {
        tensor.name: cells(name, kind, tensor.width).reshape(-1, tensor.width)
        for tensor, (name, kind) in zip(signature.inputs(trained), trained.preprocessor.inputs, strict=True)
    }


def session_of(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])


def check_outputs(trained, instances, found):
    """`found` has the graph's outputs by name."""
    request = PredictRequest(model_id="only", instances=instances)
    expected = json.loads(Answers("only", trained, instances, request).whole_json())
    assert list(found["label"]) == expected["predictions"]
    assert ("probabilities" in found) == (expected["probabilities"] is not None)
    for name in set(found) - {"label"}:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=TOLERANCE, strict=True)
    return expected


def check_export(trained, instances):
    """The file, once it has passed the checker and has answered as /predict does."""
    exported = as_onnx(trained)
    onnx.checker.check_model(exported, full_check=True)
    session = session_of(exported)
    for found, promised in [
        (session.get_inputs(), signature.inputs(trained)),
        (session.get_outputs(), signature.outputs(trained)),
    ]:
        assert [(each.name, each.type, each.shape) for each in found] == [
            (name, f"tensor({kind})", ["N", width] if width else ["N"]) for name, kind, width in promised
        ]
    names = [each.name for each in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, feeds(trained, instances)), strict=True))
    check_outputs(trained, instances, outputs)
    return exported
