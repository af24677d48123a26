"""What the API and the workers share, put together from the settings."""

from dataclasses import fields

import pyarrow as pa

from riskmin.service.cluster.connection import Connection
from riskmin.service.data.options import Limits
from riskmin.service.queue import Queue
from riskmin.service.settings import Settings
from riskmin.service.store.addresses import Addresses
from riskmin.service.store.aliases import Aliases
from riskmin.service.store.checkpoints import Checkpoints
from riskmin.service.store.database import connect
from riskmin.service.store.datasets import Datasets
from riskmin.service.store.jobs import Imports, Jobs
from riskmin.service.store.ledger import Ledger
from riskmin.service.store.log.logs import Logs
from riskmin.service.store.models import Models
from riskmin.service.store.opening import open_blobs
from riskmin.service.store.tasks import Tasks
from riskmin.service.store.workers import Workers
from riskmin.solvers.compute import threads


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        pa.set_cpu_count(min(pa.cpu_count(), threads.CORES))  # Arrow knows nothing of a CPU quota
        given = {each.name: getattr(settings, f"max_{each.name}", None) for each in fields(Limits)}
        self.limits = Limits(**{name: limit for name, limit in given.items() if limit})
        self.engine = connect(settings)
        self.blobs = open_blobs(settings.storage, settings.data_dir / "cache", settings.storage_cache_bytes)
        self.ledger = Ledger(self.engine, self.blobs)
        self.aliases = Aliases(self.engine)
        self.tasks = Tasks(self.engine)
        self.checkpoints = Checkpoints(self.engine, self.blobs)
        self.datasets = Datasets(self.engine, self.blobs)
        self.addresses = Addresses(settings.import_roots, self.blobs)
        self.imports = Imports(self.engine)
        self.jobs = Jobs(self.engine)
        self.logs = Logs(self.engine, self.blobs)
        self.models = Models(self.engine, self.blobs)
        self.workers = Workers(self.engine)
        self.queue = Queue(settings)
        self.cluster = Connection(settings, self.datasets.blob_key) if settings.dask_address else None
