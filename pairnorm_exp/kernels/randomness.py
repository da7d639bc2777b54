"""Lets trials on several threads draw the very numbers that each would draw alone from torch's global generator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_GLOBAL = threading.Lock()
_OWN: ContextVar[torch.Generator | None] = ContextVar("own", default=None)


def thread_generator() -> torch.Generator | None:
    """What to pass as `generator=`. None, which means the global one, unless other trials run beside this one."""
    return _OWN.get()


@contextmanager
def using_generator(generator: torch.Generator | None) -> Iterator[None]:
    token = _OWN.set(generator)
    try:
        yield
    finally:
        _OWN.reset(token)


@contextmanager
def lend_global_generator() -> Iterator[None]:
    """For code that takes no generator: lends the global one to this thread's trial."""
    if (generator := thread_generator()) is None:
        yield
        return
    with _GLOBAL, using_generator(None), torch.random.fork_rng(devices=[]):
        torch.set_rng_state(generator.get_state())
        yield
        generator.set_state(torch.get_rng_state())
