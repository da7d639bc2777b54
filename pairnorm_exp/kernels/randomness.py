"""Lets trials on several threads draw the very numbers that each would draw alone from torch's global generator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

GLOBAL = threading.RLock()  # held by whoever uses the global generators
_OWN: ContextVar[torch.Generator | None] = ContextVar("own", default=None)


@contextmanager
def private(generator: torch.Generator | None) -> Iterator[None]:
    """For code that draws only within `drawing`."""
    token = _OWN.set(generator)
    try:
        yield
    finally:
        _OWN.reset(token)


@contextmanager
def drawing() -> Iterator[None]:
    """Lends the global generator to this thread's trial."""
    if (own := _OWN.get()) is None:
        yield
        return
    with GLOBAL, private(None):
        before = torch.get_rng_state()
        try:
            torch.set_rng_state(own.get_state())
            yield
            own.set_state(torch.get_rng_state())
        finally:
            torch.set_rng_state(before)
