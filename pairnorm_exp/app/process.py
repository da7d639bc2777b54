"""How every command ends: with an exit code and a message, never with a traceback."""

import _thread
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from ..errors import PairNormError

INTERRUPTED = -1  # what a command returns after it has dealt with Ctrl-C or SIGTERM itself
_IMPORT_GRACE = 10.0  # seconds
_WHILE_STARTING = 200_000  # new objects between two garbage collections. They cost a third of the start otherwise
_USUAL = gc.get_threshold()


def started() -> None:
    """Ends a command's start. The libraries' objects stay for good, so later collections may skip them."""
    if gc.get_threshold()[0] == _WHILE_STARTING:
        gc.freeze()
        gc.set_threshold(*_USUAL)


def exit_with(command: Callable[[], int]) -> NoReturn:
    received: list[tuple[int, float]] = []

    def interrupt(number: Any, frame: FrameType | None) -> None:
        received.append((number, time.monotonic()))
        # An import that is cut short may raise anything, or abort the process; so it is given time to end.
        if _importing(frame) and time.monotonic() - received[0][1] < _IMPORT_GRACE:
            timer = threading.Timer(0.05, _thread.interrupt_main, [number])
            timer.daemon = True
            timer.start()
        else:
            raise KeyboardInterrupt

    def on_signals(handler: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    try:
        on_signals(interrupt)
        gc.set_threshold(_WHILE_STARTING)
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        try:
            code = command()
        finally:
            on_signals(lambda *_: None)
            started()
        sys.exit(128 + received[0][0] if code == INTERRUPTED and received else abs(code))
    except (Exception, KeyboardInterrupt) as error:
        if received or isinstance(error, KeyboardInterrupt):
            print("Interrupted. To resume, run the same command.", file=sys.stderr)
            sys.exit(128 + (received[0][0] if received else signal.SIGINT))
        if isinstance(error, PairNormError):
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        if isinstance(error, BrokenPipeError):  # the reader left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        raise


def _importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
