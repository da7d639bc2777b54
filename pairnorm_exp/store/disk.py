"""Writes that either happen whole or leave the old file as it was."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import StorageError

_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")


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

    Many may write at once, on NFS too, since each has its own temporary file and renaming is atomic.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def temporary_files(run_folder: Path) -> list[Path]:
    """Returns the files that `write_whole` left in a run folder when its process was killed."""
    candidates = [*run_folder.glob(".*.tmp"), *run_folder.glob("figures/.*.tmp")]
    return [path for path in candidates if _TEMPORARY_NAME.fullmatch(path.name)]
