"""What the trial on the present thread may use.

Kernels are called from deep inside a model's `forward`, which has no argument for this. So it belongs to the thread,
as torch's own settings for threads and gradients do.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch


def _ignore_epoch(key: str, epoch: int, epochs: int) -> None:
    pass


@dataclass(frozen=True)
class Allowance:
    """By default, a trial has the calling thread alone, and torch's global random generator."""

    cores: int = 1
    pool: Executor | None = None  # has the threads for the further cores
    stop: threading.Event | None = None  # is set when the trial is to end
    generator: torch.Generator | None = None  # the trial's own, if other trials run beside it
    on_epoch: Callable[[str, int, int], None] = _ignore_epoch  # gets a trial's key, its epoch, and its most epochs
    trial_key: str = ""
    trusts_kernels: bool = False  # whether the fused norms may run though the code has been edited


class _OfThread(threading.local):
    allowance = Allowance()


_THREAD = _OfThread()


def current() -> Allowance:
    return _THREAD.allowance


@contextmanager
def allowing(**changes: Any) -> Iterator[None]:
    """Changes some fields of this thread's allowance for the length of the block."""
    before = _THREAD.allowance
    _THREAD.allowance = replace(before, **changes)
    try:
        yield
    finally:
        _THREAD.allowance = before
