import pytest

from riskmin.service.backend import Backend
from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import ReadOptions
from riskmin.service.settings import Settings
from riskmin.service.store.migrate import migrate
from tests.support import WDBC


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, database_url=None, broker_url=None, storage_url=None)


@pytest.fixture
def backend(settings):
    backend = Backend(settings)
    migrate(backend.engine)
    yield backend
    backend.engine.dispose()


@pytest.fixture
def stored_spec(backend):
    dataset = read(Files.uploaded(WDBC, WDBC.name, ReadOptions(), backend.limits))
    return {"dataset_id": backend.datasets.add(dataset, "wdbc"), "target": "diagnosis"}
