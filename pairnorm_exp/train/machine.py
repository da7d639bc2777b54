"""The device and threads that a job runs on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import ConfigError
from ..plan.records import Environment


def resolve_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device=cuda, but torch finds no GPU here. Use device=cpu or device=auto.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def computing(threads: int | None) -> Iterator[int]:
    """Sets torch's threads and flushes denormals, then undoes both."""
    before = torch.get_num_threads()
    threads = threads or before
    flushed = float(torch.tensor(1e-39) * 1.0) == 0
    torch.set_flush_denormal(True)  # before the thread pool starts, which inherits it
    torch.set_num_threads(threads)
    try:
        yield threads
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(flushed)


def environment(device: torch.device, threads: int) -> Environment:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    return Environment(device.type, name, threads, str(torch.__version__))
