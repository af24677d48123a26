"""The limits that Linux's control groups put on this process: a container's, or a systemd unit's."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Quota(NamedTuple):
    cores: int
    group: int  # the same for all processes of this machine that share the quota


def cpu_quota(root: Path = Path("/")) -> Quota | None:
    quotas = []
    for folder in _folders("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if numbers := _limit(folder, names):
                allowed, period = numbers
                quotas.append(Quota(math.ceil(allowed / period), folder.stat().st_ino))
    return min(quotas, default=None)


def memory_limit(root: Path = Path("/")) -> int | None:
    """In bytes."""
    names = ("memory.max", "memory.limit_in_bytes")
    limits = (_limit(folder, [name]) for folder in _folders("memory", root) for name in names)
    return min((numbers[0] for numbers in limits if numbers), default=None)


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and those above it, whose limits hold too.

    A container may be told its group's full path, but see that group at the top of the mount.
    """
    with suppress(FileNotFoundError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 1 has a mount for each controller. Version 2 has one for all, and names none.
            if not controllers or controller in controllers.split(","):
                mount = root / "sys/fs/cgroup" / (controllers and controller)
                own = Path(path).relative_to("/")
                yield from (mount / group for group in (own, *own.parents))


def _limit(folder: Path, names: list[str]) -> list[int] | None:
    """The numbers in these files. Where there is no limit they are absent, or say "max" or -1."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
        if min(numbers) > 0:
            return numbers
    return None
