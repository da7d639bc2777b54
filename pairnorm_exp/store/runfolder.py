"""In a run folder, `run.json` says what was planned, and `trials/*.jsonl` say what has finished.

Each writer appends to a journal of its own. So jobs on many machines need no lock, and a folder can be read at any
moment, also after kill -9.
"""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from ..errors import DataError
from ..plan.records import Record
from .disk import temporary_files, writing_to
from .encoding import decode, encode
from .manifest import FORMAT, read_manifest
from .replacing import recover

LOG = "pairnorm.log"
COPIES = "rerun"  # the folder of the user's own YAML and Python
MODEL = "model"
PREDICTIONS = ("predictions.csv", "predictions.parquet")
QUEUE_PREFIX = ".handover-"  # of the passing folder through which jobs reach their workers

_JOURNALS = "trials/journal-*.jsonl"
# A plug-in may well write files of its own with these names. Ours are known by how they start.
_HEADERS = {
    "comparisons.csv": b"dataset,split,",
    "costs.csv": b"dataset,split,",
    "costs.tex": rb"% \input this file",
    "details.tex": rb"% \input this file",
    "history.csv": b"dataset,split,",
    "importance.csv": b"source,importance\n",
    "layers.csv": b"dataset,split,",
    "ranks.csv": b"method,missing_rate,mean_rank,",
}
_OUR_FILES = (
    *_HEADERS,
    _JOURNALS,
    LOG,
    "assessment.json",
    "by_distance.csv",
    "figures/pairnorm-*",
    "leaderboard.csv",
    "multirun.yaml",
    "optimization_results.yaml",
    "report.html",
    "results.csv",
    "summary.csv",
    "table.md",
    "table.tex",
)


def is_ours(path: Path) -> bool:
    """Says whether a file with one of our names exists, and is not a plug-in's that happens to have the same name."""
    if not path.is_file():
        return False
    if path.name not in _HEADERS:
        return True
    header = _HEADERS[path.name]
    with path.open("rb") as file:
        return file.read(len(header)) == header


def begin(folder: Path, multirun: bool) -> None:
    """Removes the tables and records that an earlier sweep wrote here. The user's and the plug-ins' files stay.

    So do the earlier model and its predictions, until this sweep has complete ones to put in their place.
    """
    with writing_to(folder):
        if (folder / "run.json").exists():
            outputs = [path for pattern in _OUR_FILES for path in folder.glob(pattern) if is_ours(path)]
            for path in [*outputs, *_copies(folder), *temporary_files(folder), *_job_files(folder, multirun)]:
                _remove_with_empty_parents(path, folder)
            for queue in folder.glob(f"{QUEUE_PREFIX}*"):
                shutil.rmtree(queue)
            recover(folder / MODEL)
        (folder / "trials").mkdir(parents=True, exist_ok=True)


def _copies(folder: Path) -> set[Path]:
    try:
        listed = {folder / name for name in read_manifest(folder).copies}
    except DataError:
        return set()
    return listed.intersection(folder.glob(f"{COPIES}/**/*"))


def _job_files(folder: Path, multirun: bool) -> list[Path]:
    """Returns the logs and Hydra's files of earlier jobs. A single job that starts now has just written its own."""
    job_folders = [log.parent for log in folder.glob(f"*/{LOG}") if not (log.parent / "run.json").exists()]
    with_hydra_files = [*job_folders, folder] if multirun else job_folders
    logs = [job / LOG for job in job_folders]
    return logs + [path for job in with_hydra_files for path in job.glob(".hydra/*.yaml")]


def _remove_with_empty_parents(path: Path, top: Path) -> None:
    path.unlink()
    with suppress(OSError):  # a folder that is not empty ends this
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


class Journal:
    """One writer's file of finished trials."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / _JOURNALS.replace("*", uuid.uuid4().hex)

    def append(self, *records: Record) -> None:
        if records:
            with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write("".join(encode(record) + "\n" for record in records))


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
        for path in sorted(self.folder.glob(_JOURNALS)):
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
