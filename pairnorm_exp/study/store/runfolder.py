"""In a run folder, `run.json` says what was planned, and `trials/*.jsonl` say what has finished.

Each writer appends to a journal of its own. So jobs on many machines need no lock, and a folder can be read at any
moment, also after kill -9.
"""

import os
import uuid
from pathlib import Path

from ...errors import DataError
from ...plan.records import Record
from .disk import writing_to
from .encoding import decode, encode
from .manifest import FORMAT

LOG = "pairnorm.log"
COPIES = "rerun"  # the folder of the user's own YAML and Python
MODEL = "model"
REMEMBERED = "remembered"  # the folder of the rows that the model remembers
PREDICTIONS = ("predictions.csv", "predictions.parquet")
HANDOVER_PREFIX = ".handover-"  # of the passing folder through which jobs reach their workers
JOURNALS = "trials/journal-*.jsonl"


def run_folders_below(folder: Path) -> list[Path]:
    """Returns every folder with a run.json at or below this one, in the order of their paths."""
    found = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if "run.json" in files:
            found.append(Path(parent))
    return sorted(found)


class Journal:
    """One writer's file of finished trials."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNALS.replace("*", uuid.uuid4().hex)
        self._written: dict[str, Record] = {}

    def append(self, *records: Record) -> None:
        """Writes those of the records that it has not written yet."""
        new = [record for record in records if self._written.get(record.key) != record]
        if new:
            with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write("".join(encode(record) + "\n" for record in new))
            self._written |= {record.key: record for record in new}


class Records(dict[str, Record]):
    """The records in all the journals of a folder, by trial key. Of two for one trial, the fuller one counts."""

    def __init__(self, folder: Path, format: int = FORMAT) -> None:
        self.folder = folder
        self.checksummed = format > 1
        self.damaged = 0  # lines; their trials show as unfinished
        self._offsets: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> list[Record]:
        """Reads what has been appended since, and returns the records of the trials that had none."""
        first_records = []
        for path in sorted(self.folder.glob(JOURNALS)):
            for line in self._new_lines(path):
                record = decode(line, self.checksummed)
                if record is None:
                    self.damaged += 1
                elif record.key not in self:
                    self[record.key] = record
                    first_records.append(record)
                elif _fullness(record) > _fullness(self[record.key]):
                    self[record.key] = record
        return first_records

    def _new_lines(self, path: Path) -> list[bytes]:
        """Returns the complete lines that have not been read. A writer may be in the middle of the last one."""
        offset = self._offsets.get(path, 0)
        try:
            with path.open("rb") as file:
                file.seek(offset)
                complete, newline, _ = file.read().rpartition(b"\n")
        except OSError as error:
            raise DataError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
        self._offsets[path] = offset + len(complete) + len(newline)
        return complete.splitlines()


def _fullness(record: Record) -> int:
    """Ranks a success above a failure, and a success with measures or a diagnosis above one without."""
    if record.result is None:
        return 0
    return len(record.result.scores) + (1 if record.diagnosis else 0)
