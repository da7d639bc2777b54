"""Shares a large kernel call among the cores that a trial was given. The kernels release the GIL."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import torch

from .allowance import allowing, current

T = TypeVar("T")

BLOCK = 512  # rows. Sums over rows are taken per block, so that they do not depend on the number of cores
_WORTH_A_CORE = 8192  # rows


class Stopped(BaseException):
    """Ends a trial on a thread that signals do not reach."""


@contextmanager
def using(count: int) -> Iterator[Executor]:
    """Opens the pool of threads for so many cores, and lets the calling thread use them all.

    Up to `count` trials run on its threads, and each may hand work to as many more. Threads start only as they are
    needed, so that limit costs nothing, and no trial ever waits for a thread that another trial holds.
    """
    # Weight decay drives unused weights into the denormal range, where arithmetic is slow. The setting is per thread.
    pool = ThreadPoolExecutor(count * (count + 1), initializer=torch.set_flush_denormal, initargs=(True,))
    with pool, allowing(cores=count, pool=pool):
        yield pool


def available() -> int:
    """Returns the number of cores that this thread's trial may use."""
    return current().cores


def check() -> None:
    """Raises `Stopped` if the trial is to end. Every kernel call does this, and a long loop without one has to."""
    stop = current().stop
    if stop is not None and stop.is_set():
        raise Stopped


def submit(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Runs the function on one of the pool's threads or, where there is no pool, at once."""
    pool = current().pool
    if pool is not None:
        return pool.submit(function, *arguments)
    finished: Future[T] = Future()
    finished.set_result(function(*arguments))
    return finished


def blocks(rows: int) -> int:
    """Returns the number of blocks that hold so many rows."""
    return (rows + BLOCK - 1) // BLOCK


def over_rows(kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
    """Calls `kernel(lo, hi, *arguments)` on runs of whole blocks that together cover the rows."""
    check()
    parts = min(available(), rows // _WORTH_A_CORE)
    if parts < 2:
        kernel(0, rows, *arguments)
        return
    _in_runs(kernel, [min(rows, blocks(rows) * part // parts * BLOCK) for part in range(parts + 1)], arguments)


def over_columns(kernel: Callable[..., None], columns: int, rows: int, *arguments: Any) -> None:
    """Calls `kernel(lo, hi, *arguments)` on runs that together cover so many columns of tiles.

    Args:
        rows: how many rows each column sums over. It decides only how many cores are worth using.
    """
    check()
    parts = max(1, min(available(), columns, columns * rows // _WORTH_A_CORE))
    _in_runs(kernel, [columns * part // parts for part in range(parts + 1)], arguments)


def _in_runs(kernel: Callable[..., None], boundaries: list[int], arguments: tuple[Any, ...]) -> None:
    first_run, *other_runs = pairwise(boundaries)
    futures = [submit(kernel, *run, *arguments) for run in other_runs]
    kernel(*first_run, *arguments)
    for future in futures:
        future.result()
