"""Telling workers that a job waits. A message is only a job id: the database row is the truth."""

import logging
import os
import ssl
from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader

from riskmin.service.settings import Settings

log = logging.getLogger(__name__)

TRAIN_TASK = "riskmin.train"
HELP_TASK = "riskmin.help"
QUEUE = "riskmin"

# Without these, a dead connection to Redis is waited on for ever. A worker that gets no reply to its wait for
# a message connects again after one or two health checks.
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 5, "health_check_interval": 2}
_IMPATIENT = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}  # while a request waits


def celery_app(settings: Settings, transport_options: dict[str, Any] = _TIMEOUTS) -> Celery:
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]  # another application's, which Celery would put before our configuration
    # Given by name, the loader would be imported with the current folder on sys.path.
    app = Celery("riskmin", loader=AppLoader, fixups=[], set_as_current=False)
    if settings.broker_url is None:
        app.conf.broker_transport = "riskmin.service.folder_transport:Transport"
        transport_options = transport_options | {"folder": settings.data_dir / "queue"}
    elif settings.broker_url.startswith("rediss://"):
        # Given no TLS option, kombu verifies nothing. Any in the URL replace this, and verify by default.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    app.conf.update(
        broker_url=settings.broker_url or "folder://localhost",
        broker_transport_options=transport_options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,  # as when a failover has made the server read-only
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
        self._app = celery_app(settings, _IMPATIENT)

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
