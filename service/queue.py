"""Telling workers that a job waits. A message is only a job id: the database row is the truth."""

import logging
from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader

from service.settings import Settings

log = logging.getLogger(__name__)

TRAIN_TASK = "riskmin.train"
HELP_TASK = "riskmin.help"
QUEUE = "riskmin"

# Without these, a frozen Redis holds a request for over 30 seconds.
_IMPATIENT = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}


def celery_app(settings: Settings, **transport_options: Any) -> Celery:
    # Given by name, the loader would be imported with the current folder on sys.path.
    app = Celery("riskmin", loader=AppLoader, fixups=[], set_as_current=False)
    if settings.broker_url is None:
        app.conf.broker_transport = "service.folder_transport:Transport"
        transport_options["folder"] = settings.data_dir / "queue"
    app.conf.update(
        broker_url=settings.broker_url or "folder://localhost",
        broker_transport_options=transport_options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_hijack_root_logger=False,
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return app


class Queue:
    """The publishing side. It never raises, since the sweeper makes up for any message not sent."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings, **_IMPATIENT)

    def publish(self, job_id: str, task: str = TRAIN_TASK) -> bool:
        try:
            self._app.send_task(task, args=[job_id], ignore_result=True)
        except Exception as error:  # each transport has error types of its own
            log.warning("The broker took no message: %s", error, extra={"job_id": job_id})
            return False
        return True

    def reachable(self) -> bool:
        try:
            with self._app.producer_or_acquire() as producer:
                producer.channel.queue_declare(QUEUE)
        except Exception as error:
            log.warning("The broker does not answer: %s", error)
            return False
        return True
