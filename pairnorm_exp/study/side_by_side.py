"""Runs pieces of work side by side on a pool's threads, within a number of cores and a budget of memory."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Executor, Future, wait
from queue import Empty, SimpleQueue
from typing import Protocol, TypeVar

import torch

from ..kernels.allowance import allowing, current
from ..train.machine import release_memory, torch_threads

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_POLL = 0.2  # seconds. A signal that another thread receives does not wake this one


class Work(Protocol[T_co]):
    """Something to run on one thread."""

    @property
    def memory(self) -> float:
        """The bytes that it takes on one core."""

    def run(self, memory: float) -> Iterable[T_co]:
        """Does the work within so many bytes, on the cores that `cores.available` gives."""


def side_by_side(works: Sequence[Work[T]], pool: Executor, cores: int, room: float) -> Generator[T, None, None]:
    """Starts the works in order, and yields their items as they come. Closing the generator stops them.

    Args:
        room: the bytes that the running works may take together. One that needs more runs alone.
    """
    waiting = deque(works)
    running: dict[Future[None], float] = {}  # with the bytes that each was given
    arrivals: SimpleQueue[T | Future[None]] = SimpleQueue()  # a work's items, and then its own future
    stop = threading.Event()
    shared = {"pool": pool, "stop": stop, "on_epoch": current().on_epoch}

    def run(work: Work[T], its_cores: int, its_memory: float) -> None:
        with torch_threads(1), allowing(cores=its_cores, generator=torch.Generator(), **shared):
            for item in work.run(its_memory):
                arrivals.put(item)
        release_memory()

    with torch_threads(1):
        try:
            while waiting or running:
                free = room - sum(running.values())
                if waiting and (not running or (len(running) < cores and waiting[0].memory <= free)):
                    work = waiting.popleft()
                    # A work gets several cores if few others are left, or if memory keeps them waiting.
                    at_once = min(len(waiting) + 1, max(1, int(room // work.memory)))
                    its_cores = math.ceil(cores / at_once)
                    its_memory = max(work.memory, min(free, its_cores * work.memory))
                    future = pool.submit(run, work, its_cores, its_memory)
                    running[future] = its_memory
                    future.add_done_callback(arrivals.put)
                    continue
                try:
                    arrival = arrivals.get(timeout=_POLL)
                except Empty:
                    continue
                if isinstance(arrival, Future):
                    del running[arrival]
                    arrival.result()
                else:
                    yield arrival
        finally:
            stop.set()
            wait(running)
