"""Damaged bundles, for `fuzz.py`. Most damage is to one array or one field, since checksums stop the rest."""

import contextlib
import copy
import functools
import io
import json
import zipfile

import numpy as np

from riskmin import offline
from riskmin.client import RiskminError
from riskmin.service.data.options import Limits
from riskmin.service.errors import UserError
from riskmin.service.models import bundles, inspection
from riskmin.service.models.onnx_export import as_onnx
from tests.support import CHECKOUT, files
from tests.support.exports import shoppers, table_of, train
from tests.support.pictures import zipped

SEEDS = sorted(CHECKOUT.glob("tests/releases/bundles/*/*.riskmin"))
VALUES = [
    None,
    True,
    0,
    1,
    -1,
    2,
    3,
    10**9,
    10**30,
    0.5,
    1e308,
    "",
    "x",
    "text",
    "vector",
    "ovo",
    "auto",
    "forest",
    [],
    [0],
    {},
]
ENTRIES = [0, 1, -1, 2, -2, 255, 256, 10**6, -(2**31), 2**31 - 1]


def changed_array(array, chance):
    array, way = np.array(array), chance.randrange(10)
    if way < 6 and array.size:
        near = array.flat[chance.randrange(array.size)].item() + chance.choice([-1, 0, 1])
        entries = [near] * 6 + ENTRIES + [np.nan, np.inf, 1e300, -1e300] * (array.dtype.kind == "f")
        array.flat[chance.randrange(array.size)] = np.array(chance.choice(entries)).astype(array.dtype)
        return array
    if way < 8 and array.ndim:
        axis = chance.randrange(array.ndim)
        count = max(array.shape[axis] + chance.choice([-1, 1, -(10**9)]), 0) * bool(array.shape[axis])
        return array.take(np.arange(count), axis, mode="wrap")
    other_type = array.astype(chance.choice([np.bool_, np.uint8, np.int32, np.int64, np.float32, np.float64]))
    return chance.choice([array.T, array[None], array.ravel(), np.array(1.0), other_type, other_type])


def changed_json(value, chance):
    if not (isinstance(value, list | dict) and value and chance.random() < 0.9):
        return copy.copy(chance.choice(VALUES))
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    elif isinstance(value, list) and chance.random() < 0.1:
        value.append(value[key])
    else:
        value[key] = changed_json(value[key], chance)
    return value


def changed_member(name, content, chance):
    if name.endswith(".json"):
        return json.dumps(changed_json(json.loads(content), chance)).encode()
    array = np.load(io.BytesIO(content))
    if name.endswith("members.npy"):
        return files.npy(np.frombuffer(changed_member(".json", array.tobytes(), chance), np.uint8))[1]
    return files.npy(changed_array(array, chance))[1]


def with_changes(content, chance, damaged):
    if chance.random() < 0.05:
        return damaged(content, chance)
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    weights = [5 if name.endswith(".json") else 1 for name in members]
    for name in dict.fromkeys(chance.choices(list(members), weights, k=chance.choice([1, 1, 1, 2, 3]))):
        way = chance.random()
        if way < 0.03:
            del members[name]
        elif way < 0.1:
            members[name] = damaged(members[name], chance)
        else:
            members[name] = changed_member(name, members[name], chance)
    return zipped(members)


@functools.cache
def released(path):
    """A bundle, and instances for it."""
    return path.read_bytes(), json.loads(path.with_name("recorded.json").read_text())[path.stem]["instances"]


@functools.cache
def additive():
    """Likewise, of a family that no release has recorded."""
    rows = [
        {name: row[name] for name in ("length", "town", "width", "y")} for row in shoppers(150, 3, seed=0)
    ]
    trained = train(table_of(rows), model="additive", additive={"pairs": 2}, C=1)
    about, file = bundles.read(io.BytesIO(SEEDS[0].read_bytes()), Limits()).about, io.BytesIO()
    bundles.write(bundles.Bundle(trained, about), file)
    return file.getvalue(), rows[:20]


def try_one(chance, damaged):
    """Whether the bundle gave a model. All that can be asked of that gives an answer or a user's error."""
    path = chance.choice([*SEEDS, None])
    seed, instances = released(path) if path else additive()
    with np.errstate(all="ignore"):
        content = with_changes(seed, chance, damaged)
        try:
            bundle = bundles.read(io.BytesIO(content), Limits(unpacked_bytes=2**26, width=10**6))
        except UserError:
            return False
        for use in uses(bundle, instances):
            with contextlib.suppress(UserError, RiskminError):
                use()
    return True


def uses(bundle, rows):
    model, (trained, about) = offline.OfflineModel(bundle), bundle
    yield lambda: model.answers(rows, top_k=2)
    yield lambda: model.answers(rows[:1], explain=2)
    yield lambda: model.answers(rows[:1], explain=2, explain_from="average")
    if about["inputs"]:
        data = "\n".join(map(json.dumps, rows)).encode()
    else:
        pairs = (
            [f"{index}:{value}" for index, value in zip(row["indices"], row["values"], strict=True)]
            for row in rows
        )
        data = "".join(
            f"{row['label']} {' '.join(own)} 299:1\n" for row, own in zip(rows, pairs, strict=True)
        ).encode()
    for examine in (model.evaluate, model.drift, model.effects):
        yield lambda examine=examine: json.dumps(examine(io.BytesIO(data)), allow_nan=False)
    yield lambda: list(model.answers_as_csv(io.BytesIO(data)))
    yield lambda: inspection.coefficients(trained, 0, 5)
    yield lambda: inspection.importances(trained, 0, 5)
    yield model.effects
    yield lambda: inspection.weights(trained)
    yield lambda: as_onnx(trained)
    yield lambda: bundles.write(bundle, io.BytesIO())
