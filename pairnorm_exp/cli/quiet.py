"""Keeps what other code prints during a quiet run, such as a plug-in or Hydra."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _ThreadStream:
    """Is one stream for the thread that made it, and another for all other threads."""

    def __init__(self, own: TextIO, others: TextIO) -> None:
        self._thread = threading.current_thread()
        self._own = own
        self._others = others

    def __getattr__(self, name: str) -> Any:
        stream = self._own if threading.current_thread() is self._thread else self._others
        return getattr(stream, name)


@contextmanager
def printing_to(log: TextIO) -> Iterator[None]:
    """Sends what this thread prints inside the block to the log. The program's other threads print as before."""
    out: Any = _ThreadStream(own=log, others=sys.stdout)
    err: Any = _ThreadStream(own=log, others=sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield
