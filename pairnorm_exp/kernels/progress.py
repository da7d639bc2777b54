"""Lets a trial tell how far its training has got. Whoever runs the trial may listen."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from .allowance import allowing, current


def listener_for(key: str) -> Callable[[int, int], None]:
    """Returns what `report_epoch` would call for the trial with this key. It may be called from any thread."""
    return partial(current().on_epoch, key)


def training(key: str) -> AbstractContextManager[None]:
    """Says which trial this thread trains for the length of the block."""
    return allowing(trial_key=key)


def report_epoch(epoch: int, epochs: int) -> None:
    """Says that this thread's trial has finished so many of its epochs. It may stop before the last."""
    allowance = current()
    allowance.on_epoch(allowance.trial_key, epoch, epochs)
