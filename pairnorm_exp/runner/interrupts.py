"""A signal's exception must end the job. It is no trial's failure, and must not get lost."""

import _thread
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# submitit tells a job of its timeout with one of the last two.
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]


@contextmanager
def remembering() -> Iterator[Callable[[], None]]:
    """Yields a function that raises again whatever a signal handler has raised.

    Python drops an exception that strikes inside a C callback, as numba's compiler has them; the signal is then resent.
    """
    raised: dict[BaseException, signal.Signals] = {}
    on_main = threading.current_thread() is threading.main_thread()
    handlers: dict[Any, Any] = {n: handler for n in _SIGNALS if on_main and callable(handler := signal.getsignal(n))}
    hook, timers = sys.unraisablehook, []

    def handle(number: Any, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised[error] = number
            raise

    def dropped(details: Any) -> None:
        if details.exc_value not in raised:
            return hook(details)
        timers.append(threading.Timer(0.1, _thread.interrupt_main, [raised[details.exc_value]]))
        timers[-1].start()

    def check() -> None:
        for error in raised:
            raise error

    for number in handlers:
        signal.signal(number, handle)
    sys.unraisablehook = dropped
    try:
        yield check
        check()
    finally:
        for timer in timers:
            timer.cancel()
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
