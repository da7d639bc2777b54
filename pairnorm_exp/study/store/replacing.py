"""Replaces a model and its remembered rows all at once, so that a failure at any moment leaves the old or the new.

Each of the two folders has an index that lists its files. All others are the user's, and are never replaced. The new
files are written into a folder beside the old one, and only then are the two swapped.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from ...errors import StorageError
from .disk import check_names, write_whole, writing_to
from .runfolder import MODEL, REMEMBERED

MODEL_INDEX = "model.json"
REMEMBERED_INDEX = "remembered.json"


def replace_model(run_folder: Path, model: Mapping[str, bytes], remembered: Mapping[str, bytes]) -> None:
    """Puts a model and its rows in the place of any earlier ones. Each is given as its files, by their path."""
    with _recovering(run_folder):
        _prepare(run_folder / MODEL, model, MODEL_INDEX)
        _prepare(run_folder / REMEMBERED, remembered, REMEMBERED_INDEX)
        _swap(run_folder / MODEL)  # from here on, the new rows are found even where they are waiting
        _swap(run_folder / REMEMBERED)


def replace_remembered(run_folder: Path, remembered: Mapping[str, bytes]) -> None:
    """Puts these files in the place of the rows that the folder's model remembers."""
    with _recovering(run_folder):
        _prepare(run_folder / REMEMBERED, remembered, REMEMBERED_INDEX)
        _swap(run_folder / REMEMBERED)


def keep_updated_rows(run_folder: Path, updates: Collection[str]) -> Path | None:
    """Copies the remembered rows if they have had an update that is not among these, and returns the copy's path."""
    rows = run_folder / REMEMBERED
    if set(_index(rows, REMEMBERED_INDEX).get("updates", ())) <= set(updates):
        return None
    names = (run_folder / f"{REMEMBERED}-{number}" for number in count(1))
    copy = next(path for path in names if not os.path.lexists(path))
    with writing_to(copy):
        shutil.copytree(rows, copy, symlinks=True)
    return copy


def line_on_kept_rows(copy: Path) -> str:
    """Says where `keep_updated_rows` has put its copy."""
    return f"The earlier rows had updates that the model no longer has. They are kept in {copy}"


def remembered_folder(run_folder: Path, token: str) -> Path | None:
    """Returns the folder of the rows that belong to the model with this token, wherever a kill has left it."""
    folder = run_folder / REMEMBERED
    for candidate in (folder, outgoing(folder.resolve()), _incoming(folder.resolve())):
        if _index(candidate, REMEMBERED_INDEX).get("token") == token:
            return candidate
    return None


def recover(run_folder: Path) -> None:
    """Tidies up after a replacement, wherever it stopped. If the new model is in place, its rows follow it."""
    _roll_back(run_folder / MODEL)
    rows = run_folder / REMEMBERED
    token = (_index(run_folder / MODEL, MODEL_INDEX).get("trained_on") or {}).get("token")
    if token and remembered_folder(run_folder, token) == _incoming(rows.resolve()):
        _swap(rows)
    _roll_back(rows)


@contextmanager
def _recovering(run_folder: Path) -> Iterator[None]:
    with writing_to(run_folder):
        recover(run_folder)
        try:
            yield
        finally:
            with suppress(OSError):  # the first error is the one to tell
                recover(run_folder)


def _prepare(folder: Path, files: Mapping[str, bytes], index: str) -> None:
    """Writes the folder's successor, with copies of the user's files. Its index comes last."""
    check_names(files, folder)
    listed = listed_files(folder, index)
    ours = {*listed, Path(index)} if "files" in _index(folder, index) else set()
    refuse_to_replace(folder, [name for name in files if os.path.lexists(folder / name) and Path(name) not in ours])
    folder = folder.resolve()  # if it is a link, the link stays
    incoming = _incoming(folder)
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        is_users = relative not in ours and "__pycache__" not in relative.parts
        if is_users and (path.is_file() or path.is_symlink()):
            (incoming / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, incoming / relative, follow_symlinks=False)
    for name in sorted(files, key=lambda name: name == index):
        write_whole(incoming / name, files[name])
    if folder.exists():
        shutil.copymode(folder, incoming)


def _swap(folder: Path) -> None:
    folder = folder.resolve()
    if folder.exists():
        folder.rename(outgoing(folder))
    _incoming(folder).rename(folder)


def _roll_back(folder: Path) -> None:
    """Removes what is left of a replacement. If that stopped between its two renames, the old files return."""
    folder = folder.resolve()
    if outgoing(folder).exists() and not folder.exists():
        outgoing(folder).rename(folder)
    for leftover in (_incoming(folder), outgoing(folder)):
        if leftover.exists():
            shutil.rmtree(leftover)


def refuse_to_replace(folder: Path, others: Collection[str]) -> None:
    """Raises if there are any such files, which are in the way of our outputs and are not our own."""
    if others:
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        raise StorageError(
            f"Writing to {folder} would replace what pairnorm did not write there, or what has been changed since: "
            f"{', '.join(sorted(others)[:5])}{more}. Move or delete that, or choose another folder."
        )


def listed_files(folder: Path, index: str = MODEL_INDEX) -> set[Path]:
    """Returns the files that the folder's index lists, by their path below it."""
    try:
        return {Path(name) for name in _index(folder, index)["files"]}
    except (LookupError, TypeError):
        return set()


def _index(folder: Path, name: str) -> dict[str, Any]:
    """Returns the fields of a folder's index, or none if it cannot be read."""
    try:
        fields = json.loads((folder / name).read_bytes())
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


def outgoing(folder: Path) -> Path:
    """Returns where the old files are between the two renames. After kill -9 just then, readers find them there."""
    return folder.with_name(f".{folder.name}.outgoing")


def _incoming(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.incoming")
