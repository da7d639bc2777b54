"""The device and threads that a job runs on."""

import ctypes
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib.metadata import version

import torch
from threadpoolctl import threadpool_limits

from ..errors import BusyGPU, ConfigError, one_line
from ..kernels import cores
from ..plan.records import Environment

CPU = torch.device("cpu")
GPU = torch.device("cuda")
NO_GPU = "torch finds no GPU here"
_WORDS_FOR_A_BUSY_GPU = ("out of memory", "busy or unavailable", "ALLOC_FAILED")  # in the errors of CUDA and cuBLAS
_NUMERIC_LIBRARIES = ("torch_geometric", "numba", "numpy", "scipy", "lightgbm", "scikit-learn")  # beside torch


def check_device(setting: str) -> None:
    """Refuses `device=cuda` where that cannot work."""
    if setting == "cuda" and gpu_obstacle():
        raise ConfigError(f"device=cuda, but {gpu_obstacle()}. Use device=cpu or device=auto.")


def can_use_gpu(setting: str) -> bool:
    """Says whether a trial may go to the GPU under this value of `device`."""
    return setting != "cpu" and gpu_obstacle() is None


def gpu_obstacle() -> str | None:
    """Returns the reason why no GPU can ever be used here, or None. That other programs use it is no such reason."""
    return _failure_on_gpu() if torch.cuda.is_available() else NO_GPU


@cache
def _failure_on_gpu() -> str | None:
    """Tries the GPU. torch calls one available even if it was built without kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"), deterministic_on(GPU):
            ones = torch.ones(2, 2, device=GPU)
            (ones @ ones).sum().item()
    except Exception as error:  # the type depends on the build
        if not _means_busy(error):
            return f"torch {torch.__version__} cannot use the GPU ({str(error).strip().splitlines()[0]})"
    return None


def _means_busy(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _WORDS_FOR_A_BUSY_GPU)


def raise_if_gpu_is_busy(error: BaseException) -> None:
    """Raises `BusyGPU` if this error of a trial on the GPU says that there was no room."""
    if _means_busy(error):
        raise BusyGPU(one_line(error).partition(". ")[0]) from error


def total_gpu_memory() -> float:
    """Returns the GPU's bytes, whoever holds them."""
    return torch.cuda.get_device_properties(GPU).total_memory


def free_gpu_memory() -> float:
    """Returns the GPU's free bytes, with those that torch holds in reserve."""
    try:
        free, _ = torch.cuda.mem_get_info()
    except RuntimeError as error:  # a GPU that is full or taken does not even answer
        raise BusyGPU(one_line(error)) from error
    return free + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


@contextmanager
def deterministic_on(device: torch.device) -> Iterator[None]:
    """Asks torch for deterministic algorithms on a GPU, then undoes that. An operation that has none only warns."""
    if device.type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS's own switch for repeatable results
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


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


@cache
def load_optimizers() -> None:
    """Makes a first optimizer, for which torch imports its compiler. Those seconds are no trial's own."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()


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
    return Environment(device.type, name, threads, torch=str(torch.__version__), libraries=_library_versions())


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _NUMERIC_LIBRARIES}
