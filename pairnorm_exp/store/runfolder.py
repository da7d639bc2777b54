"""A run folder: `run.json` says what was planned, and `trials/*.jsonl` what has finished.

Each writer appends to a journal of its own, so jobs on many machines need no lock, and a folder
can be read at any moment, also after kill -9.
"""

import json
import uuid
from pathlib import Path
from typing import Any

from ..errors import DataError
from .disk import write_whole, writing_to
from .entries import Record

FORMAT = 1
Manifest = dict[str, Any]  # described in docs/outputs.md
_DERIVED = ("results.csv", "summary.csv", "predictions.csv")


def begin(folder: Path, manifest: Manifest) -> None:
    """A folder used before then speaks of this sweep alone."""
    write_whole(folder / "run.json", json.dumps({"format": FORMAT, **manifest}, indent=1))
    with writing_to(folder):
        for stale in [*folder.glob("trials/journal-*.jsonl"), *(folder / name for name in _DERIVED)]:
            stale.unlink(missing_ok=True)
        (folder / "trials").mkdir(exist_ok=True)


def read_manifest(folder: Path) -> Manifest:
    path = folder / "run.json"
    if not path.is_file():
        raise DataError(
            f"{folder} holds no run (no run.json). Give a folder that pairnorm wrote, such as outputs/DATE/TIME."
        )
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = int(manifest["format"]), manifest["jobs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged. Run its command again; stored trials are reused.") from error
    if version > FORMAT:
        raise DataError(f"{path} has format {version}; this release reads up to {FORMAT}. Upgrade pairnorm-exp.")
    return manifest


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "trials" / f"journal-{uuid.uuid4().hex}.jsonl"

    def append(self, *records: Record) -> None:
        if records:
            with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write("".join(json.dumps(record) + "\n" for record in records))


class Records(dict[str, Record]):
    """The journals of a folder, by trial key. A success outranks a failure, and more measures fewer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._offsets: dict[Path, int] = {}
        self.refresh()

    def refresh(self) -> list[Record]:
        """Reads on, and returns the records of trials that had none."""
        fresh = []
        for path in sorted(self.folder.glob("trials/journal-*.jsonl")):
            offset = self._offsets.get(path, 0)
            with path.open("rb") as file:
                file.seek(offset)
                complete, newline, _ = file.read().rpartition(b"\n")
            self._offsets[path] = offset + len(complete) + len(newline)
            for line in complete.splitlines():
                try:
                    record = json.loads(line)
                    known = self.get(record["key"])
                except (ValueError, KeyError, TypeError):
                    continue  # its trial shows as unfinished
                if known is None:
                    fresh.append(record)
                if known is None or len(record.get("result", ())) > len(known.get("result", ())):
                    self[record["key"]] = record
        return fresh
