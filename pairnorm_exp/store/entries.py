"""Trial → result, on disk: one JSON file per trial, at `v<format>/<first two digits>/<key>.json`."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..plan.trial import NUMERICS, Trial
from .disk import write_whole, writing_to

FORMAT = 1
Record = dict[str, Any]  # key, status, and either result and environment, or error


def answers(record: Record | None, measure: bool) -> bool:
    """Whether the record makes training needless."""
    return record is not None and record["status"] == "ok" and (not measure or "row_diff" in record["result"])


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / f"v{FORMAT}"

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"

    def check_writable(self) -> None:
        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder, buffering=0) as probe:
                probe.write(b"0")

    def get(self, key: str, warn: Callable[[str], None] | None = None) -> Record | None:
        path = self._path(key)
        try:
            entry = json.loads(path.read_bytes())
            if entry.pop("checksum") == _checksum(entry) and entry["key"] == key:
                return {"key": key, "status": "ok", "result": entry["result"], "environment": entry["environment"]}
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            pass
        if warn:
            warn(f"Warning: the stored entry {path} is damaged; its trial is computed again.")
        return None

    def put(self, trial: Trial, record: Record) -> None:
        entry = {"format": FORMAT, "numerics": NUMERICS, "key": trial.key, "trial": trial.describe()}
        entry |= {"result": record["result"], "environment": record["environment"]}
        write_whole(self._path(trial.key), json.dumps({**entry, "checksum": _checksum(entry)}))


def _checksum(entry: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
