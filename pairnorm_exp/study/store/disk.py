"""Writes that either happen whole or leave the old file as it was."""

import errno
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from ...errors import DataError, StorageError

_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")
_ATTEMPTS = 10


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns the system's errors inside the block into a `StorageError` that names the path."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Nothing stored is harmed. Free some space, "
            "or choose other folders with store=DIR and hydra.run.dir=DIR."
        ) from error


def write_whole(path: Path, content: str | bytes) -> None:
    """Writes a file whole or not at all.

    Many may write at once, on NFS too, since each has its own temporary file and renaming is atomic. If a run that
    starts meanwhile takes that file for a leftover and removes it, it is written again.
    """
    data = content.encode() if isinstance(content, str) else content
    with writing_to(path):
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                return _write_and_rename(path, data)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ESTALE) or not attempts_left:
                    raise


def _write_and_rename(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_temporaries(folder: Path, subfolders: Iterable[str] = (".",)) -> None:
    """Removes the files that `write_whole` left when its process was killed. `subfolders` are glob patterns."""
    for subfolder in subfolders:
        for path in folder.glob(f"{subfolder}/.*.tmp"):
            if _TEMPORARY_NAME.fullmatch(path.name):
                with suppress(OSError):  # it has just been renamed, or the folder is read-only
                    path.unlink()


def stays_inside(name: str) -> bool:
    """Says whether a relative path stays below the folder that it starts from, on any system."""
    path = PureWindowsPath(name)  # it knows both separators, and drives
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def check_names(names: Iterable[str], folder: Path) -> None:
    """Refuses a folder whose list of its own files has a name that leads out of it."""
    for name in names:
        if not stays_inside(name):
            raise DataError(f"{folder} lists the file {name}, which is outside it. pairnorm did not write that list.")
