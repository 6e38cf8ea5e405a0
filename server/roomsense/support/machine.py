"""How many cores and how much memory this process may use."""

import math
import os
from functools import cache
from pathlib import Path, PurePath

from roomsense.support.errors import InputError

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def cores() -> int:
    """The cores that this process may use, or ROOMSENSE_THREADS."""
    usable = max(round(min(_usable_cores(), _own_quota())), 1)
    if chosen := os.environ.get("ROOMSENSE_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"ROOMSENSE_THREADS must be a positive integer, not {chosen!r}")
        return int(chosen)
    return usable


def frame_threads() -> int:
    """The most threads that one frame can use well."""
    return min(cores(), 4)


def is_rationed() -> bool:
    """Whether a quota gives this process less time than the cores that it runs on have."""
    return _own_quota() < _usable_cores()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_quota(groups: Path = _GROUPS, own: Path = _OWN_GROUPS) -> float:
    """The cores' worth of time that a container or a systemd unit allows this process."""
    version_1 = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    limits = _group_limits(groups, own, "cpu.max", version_1)
    return min((int(quota) / int(period) for quota, period in limits), default=math.inf)


def memory_quota(groups: Path = _GROUPS, own: Path = _OWN_GROUPS) -> float:
    """The bytes that a container or a systemd unit allows this process."""
    limits = _group_limits(groups, own, "memory.max", ("memory/memory.limit_in_bytes",))
    return min((int(most) for (most,) in limits), default=math.inf)


@cache
def _own_quota() -> float:
    return cpu_quota()


def _group_limits(
    groups: Path, own: Path, name: str, version_1: tuple[str, ...]
) -> list[list[str]]:
    """The numbers in a limit's file, for each control group above this process that sets it."""
    lines = own.read_text().splitlines() if own.exists() else []
    path = next((PurePath(line[3:]) for line in lines if line.startswith("0::")), PurePath("/"))
    files = [[groups / each.relative_to("/") / name] for each in (path, *path.parents)]
    files.append([groups / each for each in version_1])
    limits = [" ".join(map(Path.read_text, each)).split() for each in files if each[0].exists()]
    return [numbers for numbers in limits if numbers[0].isdecimal()]
