"""The reserved id `example`, which lets the examples in /docs run on an empty server."""

import csv
from pathlib import Path

from riskmin.service.backend import Backend
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.options import ReadOptions
from riskmin.service.errors import NotFound
from riskmin.service.store.records import Records

ID = "example"
TARGET = "diagnosis"

_IN_WHEEL = Path(__file__).with_name("wdbc.csv")
_FILE = _IN_WHEEL if _IN_WHEEL.exists() else Path(__file__).resolve().parents[2] / "examples" / "wdbc.csv"


def dataset_id(backend: Backend, id: str) -> str:
    """As a dataset it is WDBC, stored on first use."""
    if id == ID:
        try:
            backend.datasets.get(ID)
        except NotFound:
            dataset = read(Files.uploaded(_FILE, _FILE.name, ReadOptions(), backend.limits))
            backend.datasets.add(dataset, _FILE.name, ID)
    return id


def load_dataset(backend: Backend, id: str) -> Dataset:
    return backend.datasets.load(dataset_id(backend, id))


def result_id(records: Records, id: str) -> str:
    """As a job or a model it is the newest of that dataset."""
    if id != ID:
        return id
    if newest := records.page(limit=1, dataset_id=ID).items:
        return newest[0]["id"]
    message = f"There is no example {records.noun} yet. Run the example of POST /train first."
    raise NotFound(f"{records.noun}_not_found", message)


def instance() -> dict[str, float]:
    with _FILE.open(encoding="utf-8", newline="") as lines:
        return {name: float(cell) for name, cell in next(csv.DictReader(lines)).items() if name != TARGET}
