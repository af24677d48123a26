"""The blobs of a folder or of a bucket."""

from pathlib import Path

from riskmin.service.store.blobs import Blobs


def open_blobs(storage: str, cache: Path, cache_bytes: int) -> Blobs:
    """`storage` is a folder, or the address of a bucket. Only a bucket needs the folder `cache`."""
    if not storage.startswith("s3://"):
        return Blobs(Path(storage), cache_bytes)
    from riskmin.service.store.bucket import Bucket  # slow to import

    return Bucket(storage, cache, cache_bytes)
