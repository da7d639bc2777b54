"""Shares a large kernel call among the cores that its trial was given. The kernels release the GIL."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

BLOCK = 512  # rows. Sums over rows are taken per block, so that they do not depend on the number of cores
_WORTH_A_CORE = 8192  # rows

_CORES: ContextVar[tuple[int, ThreadPoolExecutor | None]] = ContextVar("cores", default=(1, None))


@contextmanager
def using(count: int) -> Iterator[None]:
    with ThreadPoolExecutor(count) as others:
        token = _CORES.set((count, others))
        try:
            yield
        finally:
            _CORES.reset(token)


def available() -> int:
    return _CORES.get()[0]


def blocks(rows: int) -> int:
    return -(-rows // BLOCK)


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
    """Calls `kernel(lo, hi, *arguments)` on runs of whole blocks that together cover the rows."""
    count, others = _CORES.get()
    parts = min(count, rows // _WORTH_A_CORE)
    if parts < 2 or others is None:
        return kernel(0, rows, *arguments)
    own, *rest = pairwise(min(rows, blocks(rows) * part // parts * BLOCK) for part in range(parts + 1))
    futures = [others.submit(kernel, *run, *arguments) for run in rest]
    kernel(*own, *arguments)
    for future in futures:
        future.result()
