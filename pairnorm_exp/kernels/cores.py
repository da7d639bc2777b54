"""The cores that a trial was given. A large kernel call is shared among them; the kernels release the GIL."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, NamedTuple

BLOCK = 512  # rows. Sums over rows are taken per block, so that they do not depend on the number of cores
_WORTH_A_CORE = 8192  # rows


class Stopped(BaseException):
    """Ends a trial on a thread that signals do not reach."""


class _Share(NamedTuple):
    cores: int
    others: ThreadPoolExecutor
    stop: threading.Event | None


_SHARE: ContextVar[_Share | None] = ContextVar("share", default=None)


@contextmanager
def using(count: int, stop: threading.Event | None = None) -> Iterator[None]:
    with ThreadPoolExecutor(count) as others:
        token = _SHARE.set(_Share(count, others, stop))
        try:
            yield
        finally:
            _SHARE.reset(token)


def available() -> int:
    return share.cores if (share := _SHARE.get()) else 1


def check() -> None:
    """Every kernel call does this. A long loop without one has to."""
    if (share := _SHARE.get()) and share.stop and share.stop.is_set():
        raise Stopped


def blocks(rows: int) -> int:
    return -(-rows // BLOCK)


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
    """Calls `kernel(lo, hi, *arguments)` on runs of whole blocks that together cover the rows."""
    check()
    share = _SHARE.get()
    if share is None or (parts := min(share.cores, rows // _WORTH_A_CORE)) < 2:
        return kernel(0, rows, *arguments)
    own, *rest = pairwise(min(rows, blocks(rows) * part // parts * BLOCK) for part in range(parts + 1))
    futures = [share.others.submit(kernel, *run, *arguments) for run in rest]
    kernel(*own, *arguments)
    for future in futures:
        future.result()
