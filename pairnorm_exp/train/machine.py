"""The device and threads that a job runs on."""

import ctypes
import platform
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch
from threadpoolctl import threadpool_limits

from ..errors import ConfigError
from ..kernels import cores
from ..plan.records import Environment

NO_GPU = "torch finds no GPU here"


def resolve_device(name: str) -> torch.device:
    """Returns the device for `auto`, `cpu` or `cuda`. It refuses `cuda` where that cannot work."""
    obstacle = None if name == "cpu" else gpu_obstacle()
    if name == "cuda" and obstacle:
        raise ConfigError(f"device=cuda, but {obstacle}. Use device=cpu or device=auto.")
    return torch.device("cpu" if name == "cpu" or obstacle else "cuda")


def gpu_obstacle() -> str | None:
    """Returns the reason why no GPU can be used here, or None if one can."""
    return _failure_on_gpu() if torch.cuda.is_available() else NO_GPU


@cache
def _failure_on_gpu() -> str | None:
    """Tries the GPU. torch calls one available even if it was built without kernels for it, or the GPU is taken."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
    except Exception as error:  # the type depends on the build
        return f"torch {torch.__version__} cannot use the GPU ({str(error).strip().splitlines()[0]})"
    return None


def free_gpu_memory() -> float:
    """Returns the GPU's free bytes, with those that torch holds in reserve."""
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def usable_cores() -> int:
    """Returns the number of cores that this process may use.

    joblib knows of affinity masks and cgroups, and torch of physical cores and OMP_NUM_THREADS.
    """
    from joblib import cpu_count

    return min(cpu_count(), torch.get_num_threads())


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Sets torch's threads and flushes denormals, then undoes both."""
    before = torch.get_num_threads()
    was_flushing = float(torch.tensor(1e-39) * 1.0) == 0
    torch.set_flush_denormal(True)  # before the thread pool starts, which inherits it
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(was_flushing)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Lets torch, the kernels and LightGBM use so many threads. None stands for all the usable cores."""
    count = threads or usable_cores()
    with torch_threads(count), cores.using(count):
        yield


def one_blas_thread() -> AbstractContextManager[object]:
    """Keeps NumPy and SciPy to one thread. A calibration makes thousands of tiny calls, which more only slow down."""
    return threadpool_limits(1, user_api="blas")


def release_memory() -> None:
    """Gives freed memory back to the system.

    glibc keeps what a thread has freed for that thread alone, so without this the peaks of all threads would add up.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def environment(device: torch.device, threads: int) -> Environment:
    """Describes where a trial runs, as far as that affects its rounding."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.backends.cpu.get_cpu_capability()
    return Environment(device.type, name, threads, str(torch.__version__))
