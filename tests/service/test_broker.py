"""The embedded broker, and the sweeper that makes up for lost messages."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from riskmin.service import folder_transport
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.queue import QUEUE, Queue, celery_app


def receive(settings, more_to_come=lambda: False):
    ids = []
    with celery_app(settings).connection_for_read() as connection:
        while True:
            last_look = not more_to_come()
            if message := connection.default_channel.basic_get(QUEUE, no_ack=True):
                ids.append(message.decode()[0][0])
            elif last_look:
                return ids


def test_messages_arrive_in_order(backend, settings):
    ids = [f"job_{number}" for number in range(20)]
    assert all(map(backend.queue.publish, ids))
    assert receive(settings) == ids


def test_racing_readers_get_each_message_whole_and_once(backend, settings):
    ids = [f"job_{number}" for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(lambda: all(map(backend.queue.publish, ids)))
        readers = [pool.submit(receive, settings, lambda: not writer.done()) for _ in range(3)]
    assert writer.result()
    assert sorted(id for reader in readers for id in reader.result()) == sorted(ids)


@pytest.mark.parametrize("can_watch", [True, False])
def test_a_message_wakes_a_waiting_reader(backend, settings, monkeypatch, can_watch):
    monkeypatch.setattr(folder_transport, "_WATCHED_SECONDS", 60)
    if not can_watch:
        monkeypatch.setattr(folder_transport, "_IN_MOVED_TO", 0)  # which Linux refuses
    wait = folder_transport._Arrivals.wait
    monkeypatch.setattr(
        folder_transport._Arrivals, "wait", lambda self: (backend.queue.publish("job_1"), wait(self))
    )
    with celery_app(settings).connection_for_read() as connection, ThreadPoolExecutor(1) as pool:
        ids = []
        connection.default_channel.basic_consume(
            QUEUE, True, lambda each: ids.append(each.decode()[0][0]), ""
        )
        pool.submit(connection.drain_events).result(timeout=50)
    assert ids == ["job_1"]


def test_a_reader_with_many_open_files_can_wait(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1024):
            stack.callback(os.close, os.open(tmp_path, os.O_RDONLY))
        stack.enter_context(closing(folder_transport._Arrivals(tmp_path))).wait()


def test_a_damaged_message_is_passed_over(backend, settings):
    backend.queue.publish("job_1")
    (settings.data_dir / "queue" / f"0.{QUEUE}").write_text('{"body": ')
    assert receive(settings) == ["job_1"]


def test_a_broker_that_is_down_is_reported_and_raises_nothing(settings):
    (settings.data_dir / "queue").write_text("a file where the folder should be")
    queue = Queue(settings)
    assert not queue.reachable()
    assert not queue.publish("job_1")


def test_only_an_idle_worker_takes_a_queued_job_for_lost(backend, settings, stored_spec):
    id = backend.jobs.submit(stored_spec)
    sweep(backend, idle=False)
    assert receive(settings) == []
    sweep(backend, idle=True)
    assert receive(settings) == [id]


def test_a_silent_workers_job_is_published_again(backend, settings, stored_spec):
    id = backend.jobs.submit(stored_spec)
    backend.jobs.claim(id, lease_seconds=-1)
    sweep(backend, idle=False)
    assert receive(settings) == [id]
