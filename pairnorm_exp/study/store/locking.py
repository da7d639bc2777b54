"""Lets one writer at a time into a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import StorageError
from .disk import remove_temporaries, writing_to
from .replacing import recover
from .runfolder import COPIES

_LOCK = ".pairnorm.lock"


class InUse(StorageError):
    """A folder in which another run is still writing."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out of the folder, and first tidies up after one that was killed.

    The system holds the lock for this process, and drops it however the process ends. So a lock file that is left over
    stops no one. It also holds against other threads, and against a call from inside the block.
    """
    is_new = not folder.exists()
    lock = FileLock(folder / _LOCK)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InUse(
                f"Another run is still writing to {folder}. Wait until it has ended, or choose another folder."
            ) from None
    try:
        with writing_to(folder):
            remove_temporaries(folder, [".", "figures", f"{COPIES}/**"])
            recover(folder)
        yield
    finally:
        with suppress(OSError):  # this comes first, or it might remove the file of the next writer
            (folder / _LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):  # only a refusal leaves it empty
                folder.rmdir()
