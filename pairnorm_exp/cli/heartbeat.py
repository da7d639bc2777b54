"""Carries the epochs of long trials to the progress display, through files, so that it works wherever the jobs run."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import StorageError
from ..study.store.disk import write_whole

_EVERY = 5.0  # seconds. A trial that takes less writes nothing
_SUFFIX = ".epoch"


class Beat(NamedTuple):
    """How far a trial has got."""

    epoch: int
    epochs: int


class Heartbeats:
    """A folder with one file for each trial that has been running for a while."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._due: dict[str, float] = {}  # by key, when its file is next written

    def beat(self, key: str, epoch: int, epochs: int) -> None:
        """Notes a trial's epoch, unless one was noted a moment ago."""
        now = time.monotonic()
        if now < self._due.setdefault(key, now + _EVERY):
            return
        self._due[key] = now + _EVERY
        with suppress(StorageError):  # a display is not worth a trial
            write_whole(self.folder / f"{key}{_SUFFIX}", json.dumps([epoch, epochs]).encode())

    def end(self, key: str) -> None:
        """Removes the file of a trial that has ended."""
        if self._due.pop(key, None) is not None:
            with suppress(OSError):
                (self.folder / f"{key}{_SUFFIX}").unlink()

    def read(self) -> dict[str, Beat]:
        """Returns the latest beat of each running trial, by key."""
        beats = {}
        for path in sorted(self.folder.glob(f"*{_SUFFIX}")):
            with suppress(OSError):  # the trial has just ended
                beats[path.stem] = Beat(*json.loads(path.read_bytes()))
        return beats
