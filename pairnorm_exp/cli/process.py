"""Ends every command with an exit code and a message. Neither a user's mistake nor a signal gets a traceback."""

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
_EXIT_BROKEN_PIPE = 1
_EXIT_ERROR = 2
_EXIT_SIGNAL = 128  # plus the signal's number, as shells report it

_IMPORT_GRACE = 10.0  # seconds for which a signal waits for an import to end
_IMPORT_POLL = 0.05  # seconds

# A threshold counts the new objects between two garbage collections. The usual one costs a third of the start.
_STARTING_THRESHOLD = 200_000
_USUAL_THRESHOLDS = gc.get_threshold()


def end_start_up() -> None:
    """Ends a command's start. The libraries' objects stay for good, so later garbage collections may skip them."""
    if gc.get_threshold()[0] == _STARTING_THRESHOLD:
        gc.freeze()
        gc.set_threshold(*_USUAL_THRESHOLDS)


class _Interrupter:
    """Turns a signal into a KeyboardInterrupt, and remembers the first one."""

    def __init__(self) -> None:
        self.first_signal: int | None = None
        self._first_time = 0.0

    def handle(self, number: Any, frame: FrameType | None) -> None:
        if self.first_signal is None:
            self._first_time = time.monotonic()
            self.first_signal = number
        # An import that is cut short may raise anything, or abort the process; so it is given time to end.
        if _is_importing(frame) and time.monotonic() - self._first_time < _IMPORT_GRACE:
            retry = threading.Timer(_IMPORT_POLL, _thread.interrupt_main, args=[number])
            retry.daemon = True
            retry.start()
        else:
            raise KeyboardInterrupt


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Runs a command, and ends the process with the code that it returns or that its error calls for."""
    interrupter = _Interrupter()
    try:
        _handle_signals(interrupter.handle)
        gc.set_threshold(_STARTING_THRESHOLD)
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        try:
            code = command()
        finally:
            _handle_signals(lambda *_: None)  # the process is ending anyway
            end_start_up()
        if code == INTERRUPTED and interrupter.first_signal:
            sys.exit(_EXIT_SIGNAL + interrupter.first_signal)
        sys.exit(abs(code))
    except (Exception, KeyboardInterrupt) as error:
        if interrupter.first_signal or isinstance(error, KeyboardInterrupt):
            print("Interrupted. To resume, run the same command.", file=sys.stderr)
            sys.exit(_EXIT_SIGNAL + (interrupter.first_signal or signal.SIGINT))
        if isinstance(error, PairNormError):
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(_EXIT_ERROR)
        if isinstance(error, BrokenPipeError):
            # The reader left, as `head` does. Python's last flush of stdout would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_EXIT_BROKEN_PIPE)
        raise


def _handle_signals(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _is_importing(frame: FrameType | None) -> bool:
    """Says whether this frame, or any that called it, belongs to Python's import machinery."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
