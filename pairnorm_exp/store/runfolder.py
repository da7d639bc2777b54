"""A run folder: `run.json` says what was planned, and `trials/*.jsonl` what has finished.

Each writer appends to a journal of its own, so jobs on many machines need no lock, and a folder
can be read at any moment, also after kill -9.
"""

import json
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from ..errors import DataError
from ..plan.records import Record
from .disk import writing_to
from .encoding import decode, encode
from .manifest import FORMAT, read_manifest

LOG, COPIES, MODEL, QUEUE_PREFIX = "pairnorm.log", "rerun", "model", ".handover-"
_WRITTEN = (
    *("results.csv", "summary.csv", "by_distance.csv", "leaderboard.csv", "predictions.csv", "table.md", "table.tex"),
    *("report.html", "multirun.yaml", "optimization_results.yaml", "figures/pairnorm-*", "trials/journal-*.jsonl", LOG),
    *("assessment.json", "predictions.parquet", "history.csv", "layers.csv", "comparisons.csv"),
)


def is_ours(path: Path) -> bool:
    """Whether a file with one of our names exists, and is not a plug-in's that happens to share a common one."""
    if path.name not in ("history.csv", "layers.csv", "comparisons.csv") or not path.is_file():
        return path.is_file()
    with path.open("rb") as file:
        return file.read(14) == b"dataset,split,"


def begin(folder: Path, multirun: bool) -> None:
    """Removes what an earlier sweep wrote here, and nothing else: the user's and plug-ins' files stay."""
    with writing_to(folder):
        if (folder / "run.json").exists():
            stale = [path for pattern in _WRITTEN for path in folder.glob(pattern) if is_ours(path)]
            with suppress(DataError):
                copies = {folder / name for name in read_manifest(folder).copies}
                stale += copies.intersection(folder.glob(f"{COPIES}/**/*"))
            with suppress(OSError, ValueError, LookupError, TypeError):
                names = ["model.json", *json.loads((folder / MODEL / "model.json").read_bytes())["files"]]
                stale += {folder / MODEL / name for name in names}.intersection(folder.glob(f"{MODEL}/**/*"))
            jobs = [log.parent for log in folder.glob(f"*/{LOG}") if not (log.parent / "run.json").exists()]
            stale += [job / LOG for job in jobs]
            stale += [path for job in jobs + [folder] * multirun for path in job.glob(".hydra/*.yaml")]
            for path in stale:
                path.unlink()
                with suppress(OSError):  # while they are empty
                    for parent in path.relative_to(folder).parents[:-1]:
                        (folder / parent).rmdir()
            for queue in folder.glob(f"{QUEUE_PREFIX}*"):
                shutil.rmtree(queue)
        (folder / "trials").mkdir(parents=True, exist_ok=True)


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "trials" / f"journal-{uuid.uuid4().hex}.jsonl"

    def append(self, *records: Record) -> None:
        if records:
            with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write("".join(encode(record) + "\n" for record in records))


class Records(dict[str, Record]):
    """The journals of a folder, by trial key. A success outranks a failure, and more measures fewer."""

    def __init__(self, folder: Path, format: int = FORMAT) -> None:
        self.folder, self.checksummed = folder, format > 1
        self.damaged = 0  # lines; their trials show as unfinished
        self._offsets: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> list[Record]:
        """Reads on, and returns the records of trials that had none."""
        fresh = []
        for path in sorted(self.folder.glob("trials/journal-*.jsonl")):
            for line in self._new_lines(path):
                if (record := decode(line, self.checksummed)) is None:
                    self.damaged += 1
                    continue
                known = self.get(record.key)
                if known is None:
                    fresh.append(record)
                if known is None or _size(record) > _size(known):
                    self[record.key] = record
        return fresh

    def _new_lines(self, path: Path) -> list[bytes]:
        offset = self._offsets.get(path, 0)
        try:
            with path.open("rb") as file:
                file.seek(offset)
                complete, newline, _ = file.read().rpartition(b"\n")
        except OSError as error:
            raise DataError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
        self._offsets[path] = offset + len(complete) + len(newline)
        return complete.splitlines()


def _size(record: Record) -> int:
    return len(record.result.scores) + bool(record.diagnosis) if record.result else 0
