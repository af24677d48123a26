"""A model's profile in its files."""

import io
import zipfile

import numpy as np
import pytest

from riskmin.service.data.options import Limits
from riskmin.service.models.bundles import archive
from riskmin.service.models.histograms import Histograms
from riskmin.service.models.profile import Profile, score_series


@pytest.mark.parametrize("width", [3, 600_000])
def test_the_means_of_any_width_come_back_from_a_bundle(tmp_path, width):
    scores = Histograms.of(score_series(np.arange(20.0)[:, None]))
    means, bundle = np.arange(width, dtype=np.float32), io.BytesIO()
    (tmp_path / "here").mkdir()
    Profile(scores, scores, scores, {"means": means}).save(tmp_path / "here" / "profile.npz")
    archive.pack(tmp_path / "here", bundle)
    archive.unpack(zipfile.ZipFile(bundle), tmp_path / "there", Limits())
    average = Profile.load(tmp_path / "there" / "profile.npz").average
    assert list(average) == ["means"] and np.array_equal(average["means"], means)
