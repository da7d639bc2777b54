"""Makes sure that a signal's exception ends the job. It must neither pass for a trial's failure nor get lost."""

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
def remembering_signals() -> Iterator[Callable[[], None]]:
    """Yields a function that raises again whatever a signal handler has raised inside the block.

    Python drops an exception that strikes inside a C callback, and numba's compiler has such callbacks. The signal is
    then sent again.
    """
    handlers = _python_handlers()
    raised: dict[BaseException, signal.Signals] = {}
    usual_hook = sys.unraisablehook
    timers = []

    def handle_and_remember(number: Any, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised[error] = number
            raise

    def resend_if_dropped(details: Any) -> None:
        if details.exc_value not in raised:
            usual_hook(details)
            return
        timers.append(threading.Timer(0.1, _thread.interrupt_main, [raised[details.exc_value]]))
        timers[-1].start()

    def raise_if_signalled() -> None:
        if raised:
            raise next(iter(raised))

    for number in handlers:
        signal.signal(number, handle_and_remember)
    sys.unraisablehook = resend_if_dropped
    try:
        yield raise_if_signalled
        raise_if_signalled()
    finally:
        for timer in timers:
            timer.cancel()
        sys.unraisablehook = usual_hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _python_handlers() -> dict[Any, Any]:
    """Returns, by signal, the handlers that are Python functions. Only the main thread can receive signals."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    return {number: handler for number, handler in handlers.items() if callable(handler)}
