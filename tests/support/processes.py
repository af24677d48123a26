"""Background processes on loopback that never outlive their caller's `with` block."""

import itertools
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

# Below the ports that the system gives to outgoing connections, and from another start in each process.
_ports = (10_000 + step % 20_000 for step in itertools.count(random.SystemRandom().randrange(20_000)))


def free_port():
    """Never the same one twice, as a server may be given several before it binds any."""
    while True:
        port = next(_ports)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, what, seconds=120):
    """The first true value of `condition()`. The limit is there to end a hang, not to time anything."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


def living():
    """The parent of each process that has not ended, by its id."""
    parents = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent, *_ = file.read_text().rpartition(")")[2].split()
            if state != "Z":
                parents[int(file.parent.name)] = int(parent)
    return parents


def descendants(pid):
    children = {child for child, parent in living().items() if parent == pid}
    return children.union(*map(descendants, children))


def run(command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def succeeds(command, **options):
    return subprocess.run(command, capture_output=True, timeout=60, **options).returncode == 0


def spawn(command, log, **options):
    """The output is appended to `log`."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0, **options
        )


@contextmanager
def background(command, log, ready=lambda: True, stop=signal.SIGTERM, start=spawn, **options):
    """Run a command from when `ready()` holds until the block ends."""
    process = start(command, log, **options)
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{command} to start; see {log}")
        if process.poll() is not None:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{log.read_text()}")
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
