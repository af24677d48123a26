"""The parts that the API and the workers share, put together from the settings."""

from dataclasses import fields

from service.data.options import Limits
from service.queue import Queue
from service.settings import Settings
from service.store.blobs import Blobs
from service.store.database import connect
from service.store.datasets import Datasets
from service.store.jobs import Jobs
from service.store.models import Models
from service.store.workers import Workers


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        given = {each.name: getattr(settings, f"max_{each.name}", None) for each in fields(Limits)}
        self.limits = Limits(**{name: limit for name, limit in given.items() if limit})
        self.engine = connect(settings)
        self.blobs = Blobs(settings.storage_dir)
        self.datasets = Datasets(self.engine, self.blobs)
        self.jobs = Jobs(self.engine)
        self.models = Models(self.engine, self.blobs)
        self.workers = Workers(self.engine)
        self.queue = Queue(settings)
