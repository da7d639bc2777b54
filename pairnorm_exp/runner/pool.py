"""Runs tasks side by side on threads, within a number of cores and a memory budget."""

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

import torch

from ..kernels import cores
from ..kernels.randomness import using_generator
from ..train.machine import computing, release_memory

T = TypeVar("T")
_POLL = 0.2  # seconds. A signal that another thread receives does not wake this one


@dataclass(frozen=True)
class Task(Generic[T]):
    run: Callable[[float], Iterable[T]]  # given the bytes that it may take. Its cores are `cores.available()`
    seconds: float
    memory: float  # bytes, on one core
    per_core: float = 0  # bytes that let it use one more


def side_by_side(tasks: Sequence[Task[T]], count: int, room: float) -> Generator[T, None, None]:
    """Starts the tasks in order on `count` cores, and yields their items as they come. Closing it stops them.

    A task takes several cores if it is much of the work that is left, or if memory keeps the others waiting.
    """
    waiting, left = deque(tasks), sum(task.seconds for task in tasks)
    running: dict[Future[None], float] = {}
    arrivals: SimpleQueue[T | Future[None]] = SimpleQueue()
    stop = threading.Event()

    def work(task: Task[T], share: int, memory: float) -> None:
        with computing(1), using_generator(torch.Generator()), cores.using(share, stop):
            for item in task.run(memory):
                arrivals.put(item)
        release_memory()

    with computing(1), ThreadPoolExecutor(count) as threads:
        try:
            while waiting or running:
                free = room - sum(running.values())
                if waiting and (not running or (len(running) < count and waiting[0].memory <= free)):
                    task = waiting.popleft()
                    by_time = math.ceil(count * task.seconds / max(left, task.seconds, 1e-9))
                    share, left = max(1, by_time, count // max(1, int(room // task.memory))), left - task.seconds
                    memory = max(task.memory, min(free, task.memory + (share - 1) * task.per_core))
                    future = threads.submit(work, task, share, memory)
                    running[future] = memory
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
