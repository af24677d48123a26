import itertools

import pytest

from service.data.dataset import load
from service.data.options import Limits, ReadOptions
from service.data.readers import read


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
        dataset = read(write(content), labels, filename, ReadOptions(**options), limits or Limits(), like)
        folder = root / str(next(numbers))
        dataset.save(folder)
        return load(folder)

    return upload
