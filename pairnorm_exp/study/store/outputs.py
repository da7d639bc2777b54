"""Tells our own files in a folder from all others, so that nothing else is ever replaced or removed.

A writer claims its names before it writes, and settles the claim afterwards. `pairnorm-files.json` then has the
SHA-256 of each file. Under an open claim, as after kill -9, a file is ours if it starts as ours do.
"""

import glob
import hashlib
import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter

from ...errors import DataError
from .disk import stays_inside, write_whole, writing_to
from .manifest import read_manifest
from .replacing import refuse_to_replace
from .runfolder import JOURNALS, LOG, MODEL, PREDICTIONS

FORMAT = 1
RECORD = "pairnorm-files.json"
MODEL_JSON = f"{MODEL}/model.json"
FIGURES = ("figures/pairnorm-*.png", "figures/pairnorm-*.pdf")

_TRIAL_COLUMNS = rb"dataset,split,"
_LATEX = rb"% \\input this file"
# Each of these has a regular expression for how the file starts.
REPORT_FILES = {
    "against.csv": _TRIAL_COLUMNS,
    "by_distance.csv": _TRIAL_COLUMNS,
    "choices.csv": _TRIAL_COLUMNS,
    "comparisons.csv": _TRIAL_COLUMNS,
    "costs.csv": _TRIAL_COLUMNS,
    "costs.tex": _LATEX,
    "decay.csv": _TRIAL_COLUMNS,
    "details.tex": _LATEX,
    "history.csv": _TRIAL_COLUMNS,
    "importance.csv": rb"source,importance\n",
    "layers.csv": _TRIAL_COLUMNS,
    "leaderboard.csv": _TRIAL_COLUMNS,
    "ranks.csv": rb"method,missing_rate,mean_rank,",
    "report.html": rb"<!doctype html>.*pairnorm-exp</title>",
    "results.csv": _TRIAL_COLUMNS,
    "summary.csv": _TRIAL_COLUMNS,
    "table.md": rb".*\n\| :-- \|",
    "table.tex": _LATEX,
}
_STARTS = REPORT_FILES | {
    MODEL_JSON: rb'\{\n "name": ',
    "assessment.json": rb'\{"format": ',
    "multirun.yaml": rb"hydra:\n|.*\nhydra:\n",
    "optimization_results.yaml": rb"name: optuna\n",
    "run.json": rb'\{\s*("format": \d+,\s*)?"command": "pairnorm',
}
_START_BYTES = 2**20
_FIRST_OF_PREDICTIONS = ["id", "predicted"]
# These need no digest. A job on a cluster may still add to its log, and a damaged run.json is mended by running again.
_KNOWN_BY_NAME = (LOG, "run.json")


@dataclass
class _Record:
    """The content of pairnorm-files.json."""

    files: dict[str, str] = field(default_factory=dict)  # each one's digest, by its path below the folder
    claims: list[str] = field(default_factory=list)  # the open ones, as glob patterns
    format: int = FORMAT


class Outputs:
    """The files that we have written in one folder. Whoever changes them holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._record = TypeAdapter(_Record).validate_json((folder / RECORD).read_bytes())
        except (OSError, ValueError):
            self._record = _Record(claims=_claims_without_a_record(folder))

    def ours(self, patterns: Iterable[str] | None = None) -> list[str]:
        """Returns the paths of our files below the folder. With `patterns`, it leaves out those that match none."""
        claimed = self._existing([*self._record.claims, JOURNALS])  # a cluster's job may start a journal at any time
        names = {*claimed, *self._record.files} if patterns is None else self._existing(patterns)
        return sorted(name for name in names if self._is_ours(name, is_claimed=name in claimed))

    def claim(self, patterns: Collection[str]) -> None:
        """Announces that files with these names are to be written, or refuses if something else is in their way."""
        others = self._existing(patterns).difference(self.ours(patterns))
        parents = {str(parent) for pattern in patterns for parent in PurePosixPath(pattern).parents[:-1]}
        for name in self._existing(parent for parent in parents if "*" not in parent):
            if (self.folder / name).is_file() or self._is_behind_a_link(name):
                others.add(name)
        refuse_to_replace(self.folder, others)
        self._record.claims = sorted({*self._record.claims, *patterns})
        self._save()

    def settle(self, patterns: Collection[str] | None = None) -> None:
        """Closes these claims, or else all, and notes the digests of the files that were written under them."""
        closed = self._record.claims if patterns is None else patterns
        with writing_to(self.folder):
            files = {name: digest for name, digest in self._record.files.items() if self._is_plain_file(name)}
            self._record.files = files | {name: _digest(self.folder / name) for name in self.ours(closed)}
        self._record.claims = [pattern for pattern in self._record.claims if pattern not in closed]
        self._save()

    def remove(self, names: Iterable[str]) -> None:
        """Removes some of the files that `ours` has returned, and the folders that this leaves empty."""
        for name in names:
            with writing_to(self.folder / name):
                (self.folder / name).unlink()
            with suppress(OSError):  # a folder that is not empty ends this
                for parent in PurePosixPath(name).parents[:-1]:
                    (self.folder / parent).rmdir()

    def _existing(self, patterns: Iterable[str]) -> set[str]:
        found = (name for pattern in patterns for name in glob.glob(pattern, root_dir=self.folder))
        return {Path(name).as_posix() for name in found}

    def _is_ours(self, name: str, is_claimed: bool) -> bool:
        if not self._is_plain_file(name):
            return False
        path = self.folder / name
        if is_claimed:
            return _looks_like_ours(self.folder, name)
        return name in self._record.files and (path.name in _KNOWN_BY_NAME or _digest(path) == self._record.files[name])

    def _is_plain_file(self, name: str) -> bool:
        return stays_inside(name) and (self.folder / name).is_file() and not self._is_behind_a_link(name)

    def _is_behind_a_link(self, name: str) -> bool:
        """Says whether the path leads through a link. We make none, and only `model/` is replaced where it leads."""
        steps = [PurePosixPath(name), *PurePosixPath(name).parents[:-1]]
        return any((self.folder / step).is_symlink() for step in steps if str(step) != MODEL)

    def _save(self) -> None:
        if self._record.files or self._record.claims:
            write_whole(self.folder / RECORD, json.dumps(asdict(self._record), indent=1))
        else:
            with writing_to(self.folder):
                (self.folder / RECORD).unlink(missing_ok=True)


def holds_predictions(path: Path) -> bool:
    """Says whether a CSV or Parquet file has the columns of our predictions."""
    import pyarrow.parquet  # it is slow to import

    try:
        if path.suffix.lower() == ".csv":
            with path.open(encoding="utf-8") as file:
                columns = file.readline(_START_BYTES).rstrip().split(",")
        else:
            columns = pyarrow.parquet.read_schema(path).names
    except (OSError, ValueError):
        return False
    return columns[:2] == _FIRST_OF_PREDICTIONS and "features_missing" in columns


def _looks_like_ours(folder: Path, name: str) -> bool:
    if name in PREDICTIONS:
        return holds_predictions(folder / name)
    if name in _STARTS:
        return _starts_with(folder / name, _STARTS[name])
    return True  # figures, logs, journals and copies are known by their names alone


def _starts_with(path: Path, expression: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return bool(re.match(expression, file.read(_START_BYTES), re.DOTALL))
    except OSError:
        return False


def _digest(path: Path) -> str:
    with writing_to(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _claims_without_a_record(folder: Path) -> list[str]:
    """Returns all that we may have written in a folder whose record is damaged or absent, as it is from release 0.1."""
    is_used = _looks_like_ours(folder, "run.json") or _looks_like_ours(folder, "report.html")
    claims = [*_STARTS, *PREDICTIONS, *FIGURES] if is_used else []
    with suppress(DataError):
        claims += map(glob.escape, read_manifest(folder).copies)
    subfolders = glob.glob("*", root_dir=folder) if is_used else []
    for job in [".", *(name for name in subfolders if not (folder / name / "run.json").exists())]:
        has_our_config = _starts_with(folder / job / ".hydra/hydra.yaml", rb".*\n    name: pairnorm\n")
        if has_our_config or (is_used and (folder / job / LOG).is_file()):
            claims += job_files(glob.escape(job))
    return claims


def job_files(job_folder: str, hydra_folder: str | None = ".hydra") -> list[str]:
    """Returns the paths of a job's log, and of the files in which Hydra saves its config."""
    configs = [f"{hydra_folder}/{name}.yaml" for name in ("config", "hydra", "overrides")] if hydra_folder else []
    return [str(PurePosixPath(job_folder, name)) for name in (LOG, *configs)]
