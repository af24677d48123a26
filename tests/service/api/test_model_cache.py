"""What the loaded models are taken to need."""

import shutil

from riskmin.service.api.model_cache import ModelCache
from riskmin.service.backend import Backend
from riskmin.service.settings import Settings
from riskmin.service.store.migrate import migrate
from tests.support.record_release import RELEASES


def test_a_profile_made_on_demand_is_kept_and_counted(tmp_path):
    shutil.unpack_archive(RELEASES / "0b8fab8/store-without-jobs.tar.xz", tmp_path)
    backend = Backend(Settings(data_dir=tmp_path / "data"))
    migrate(backend.engine)
    cache = ModelCache(backend)
    before, profiled = cache.get("table"), cache.profiled("table")
    assert before.trained.profile is None
    assert profiled.memory >= before.memory + profiled.trained.profile.inputs.shares.nbytes
    for name in "table", before.id:
        assert cache.get(name).trained is profiled.trained and cache.get(name).memory == profiled.memory
