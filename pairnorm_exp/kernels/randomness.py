"""Lets trials on several threads draw the very numbers that each would draw alone from torch's global generator."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from .allowance import allowing, current

_GLOBAL_GENERATOR = threading.Lock()


def thread_generator() -> torch.Generator | None:
    """Returns what to pass as `generator=`. That is None, for the global one, unless other trials run beside this."""
    return current().generator


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds every global generator that a plug-in might use, and gives the caller's states back afterwards.

    Beside other trials, it seeds this thread's own generator instead.
    """
    if thread_generator() is not None:
        with allowing(generator=torch.Generator().manual_seed(seed)):
            yield
        return
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=devices):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextmanager
def lend_global_generator() -> Iterator[None]:
    """Makes the global generator continue this thread's own, for code that takes no generator."""
    generator = thread_generator()
    if generator is None:
        yield
        return
    with _GLOBAL_GENERATOR, allowing(generator=None), torch.random.fork_rng(devices=[]):
        torch.set_rng_state(generator.get_state())
        yield
        generator.set_state(torch.get_rng_state())
