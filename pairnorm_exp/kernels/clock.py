"""A clock for timing trials. It stands still while its thread compiles a kernel, or waits for another thread to."""

import threading
import time
from typing import Any

from numba.core import event


class _Compiling(threading.local):
    seconds = 0.0  # so far
    open_calls = 0  # compiling one kernel compiles those that it calls
    since = 0.0


_THREAD = _Compiling()


class _CompilerWatch(event.Listener):
    """numba tells it when a thread starts to wait for the compiler's lock, and when it has released that."""

    def on_start(self, _: Any) -> None:
        if _THREAD.open_calls == 0:
            _THREAD.since = time.perf_counter()
        _THREAD.open_calls += 1

    def on_end(self, _: Any) -> None:
        _THREAD.open_calls -= 1
        if _THREAD.open_calls == 0:
            _THREAD.seconds += time.perf_counter() - _THREAD.since


event.register("numba:compiler_lock", _CompilerWatch())


def now() -> float:
    """Returns a time in seconds. Only the difference between two calls on one thread means anything."""
    return time.perf_counter() - _THREAD.seconds
