import itertools
import json

import pytest

from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.dataset import load
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.options import Limits, ReadOptions


@pytest.fixture(scope="session")
def upload(tmp_path_factory):
    """Read text or bytes as the service does: to a stored dataset, and back from the disk."""
    root, numbers = tmp_path_factory.mktemp("uploads"), itertools.count()

    def write(content):
        path = root / str(next(numbers))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def upload(content, labels=None, filename="upload", limits=None, like=None, **options):
        labels = None if labels is None else write(labels)
        dataset = read(
            Files.uploaded(write(content), filename, ReadOptions(**options), limits or Limits(), like, labels)
        )
        folder = root / str(next(numbers))
        dataset.save(folder)
        return load(folder)

    return upload


@pytest.fixture
def learn(tmp_path_factory):
    """A preprocessor without scaling, read back from the disk."""

    def learn(table):
        folder = tmp_path_factory.mktemp("encoder")
        Preprocessor.learn(table, Roles("y"), None, Preparation("none")).save(folder)
        return Preprocessor.load(folder)

    return learn


@pytest.fixture
def as_version_1(tmp_path_factory):
    """A table and its preprocessor, with the manifests that version 1 wrote."""

    def rewrite(path, change):
        path.write_text(json.dumps(change(json.loads(path.read_text())) | {"version": 1}))

    def table_fields(fields):
        return {name: fields[name] for name in ("kind", "columns", "date_orders", "read_as", "warnings")}

    def preprocessor_fields(fields):
        for column in fields["inputs"]:
            del column["span"], column["complete"], column["every_entry"], column["zero_or_one"]
        return {"missing_values": fields.pop("conventions")["missing_values"]} | fields

    def as_version_1(table):
        folder = tmp_path_factory.mktemp("old")
        table.save(folder)
        rewrite(folder / "dataset.json", table_fields)
        Preprocessor.learn(load(folder), Roles("y"), None, Preparation("none")).save(folder / "encoder")
        rewrite(folder / "encoder/encoder.json", preprocessor_fields)
        return load(folder), Preprocessor.load(folder / "encoder")

    return as_version_1
