"""Finds out how much memory a job may use when `memory_gb` does not say."""

import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..plan.config import Config
from ..plan.costs import GIB, Budget

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def budget_for(config: Config, launchers_share: Budget | None) -> Budget:
    """Returns `memory_gb` if it is set, else what the launcher gives a job, else all that this process may use."""
    if config.memory_gb is not None:
        return Budget(config.memory_gb * GIB, limit=f"memory_gb={config.memory_gb:g}", remedy="Raise memory_gb")
    return launchers_share or share_of_machine(workers=1)


def share_of_machine(workers: int) -> Budget:
    """Returns what each of so many processes on this machine may use."""
    size = usable_memory() / workers
    if workers == 1:
        return Budget(size, limit=f"this process may use {size / GIB:.1f} GiB", remedy="Run it with more memory")
    return Budget(
        size,
        limit=f"each of {workers} workers may use {size / GIB:.1f} GiB",
        remedy="Run fewer workers at once (hydra.launcher.n_jobs or hydra.sweeper.max_batch_size)",
    )


def usable_memory() -> float:
    """Returns the machine's memory in bytes, or any lower limit that a container or `ulimit` sets for this process.

    It does not depend on what other programs hold at the moment, so the same command is always accepted or refused.
    """
    return min([psutil.virtual_memory().total, *_cgroup_limits(), *_resource_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Yields the memory limits of this process's control groups and of the groups above them. Only Linux has any."""
    if not _OWN_CGROUPS.is_file():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers == "":  # version 2
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            try:
                yield int((root / folder / name).read_text())
            except (OSError, ValueError):  # the group is not visible here, or its limit is "max"
                continue


def _resource_limits() -> Iterator[int]:
    if sys.platform == "win32":
        return
    import resource

    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            yield limit
