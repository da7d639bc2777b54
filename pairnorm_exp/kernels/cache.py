"""Compiles with numba's disk cache where there can be one, one process at a time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event

from . import clock  # noqa: F401 (it has to start listening first, so that it also counts the wait for the file lock)


def _cache_folder() -> Path | None:
    """Returns the folder in which numba caches, or None if it can write none, as in some containers.

    It is beside the package, in the home folder or in NUMBA_CACHE_DIR.
    """
    try:
        return Path(numba.njit(cache=True)(_cache_folder).stats.cache_path)
    except RuntimeError:
        return None


class _CompilerFileLock(event.Listener):
    """Extends numba's compiler lock to other processes.

    Two that save different signatures of one kernel at once pick the same file, and one later loads the wrong code.
    """

    def __init__(self, folder: Path) -> None:
        # A lock does not survive a fork, so each process makes its own.
        self._lock_of = cache(lambda process_id: FileLock(folder / "compile.lock"))

    def on_start(self, _: Any) -> None:
        with suppress(OSError, NotImplementedError):  # some cluster file systems have no locks
            self._lock_of(os.getpid()).acquire()

    def on_end(self, _: Any) -> None:
        self._lock_of(os.getpid()).release()


def _forget_stale_kernels(folder: Path) -> None:
    """Empties the cache after an edit to any file here. numba misses one to a file that a kernel only imports."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("[!.]*.py")))
    digest = hashlib.sha256(sources).hexdigest()
    stamp = folder / "sources.sha256"
    with event.trigger_event("numba:compiler_lock"):  # no other process loads or saves a kernel meanwhile
        if stamp.is_file() and stamp.read_text() == digest:
            return
        for path in folder.glob("*.nb[ci]"):
            path.unlink(missing_ok=True)
        stamp.write_text(digest)


_FOLDER = _cache_folder()
if _FOLDER:
    event.register("numba:compiler_lock", _CompilerFileLock(_FOLDER))
    _forget_stale_kernels(_FOLDER)

jit: Callable[..., Any] = partial(numba.njit, cache=_FOLDER is not None, nogil=True, error_model="numpy")
