"""Replaces the files of a folder all at once, so that a failure at any moment leaves the old ones or the new ones.

A folder's old files are those that it lists. All others are the user's, and are never replaced.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import DataError, StorageError
from .disk import stays_inside, write_whole, writing_to


def replace_folder(folder: Path, files: Mapping[str, bytes], superseded: Collection[Path]) -> None:
    """Writes the files into a new folder beside this one, and only then swaps the two.

    Args:
        files: the new content, by path below the folder.
        superseded: the old files that are to go, by path below the folder. Any other file is the user's, and stays.
    """
    check_names(files, folder)
    ours = {*superseded, Path("model.json")} if superseded else set()  # model.json lists all files but itself
    refuse_to_replace(folder, [name for name in files if os.path.lexists(folder / name) and Path(name) not in ours])
    folder = folder.resolve()  # if it is a link, the link stays
    incoming = _incoming(folder)
    with writing_to(folder):
        recover(folder)
        try:
            for path in folder.rglob("*"):
                relative = path.relative_to(folder)
                is_users = relative not in superseded and "__pycache__" not in relative.parts
                if is_users and (path.is_file() or path.is_symlink()):
                    (incoming / relative).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, incoming / relative, follow_symlinks=False)
            for name, content in files.items():
                write_whole(incoming / name, content)
            if folder.exists():
                shutil.copymode(folder, incoming)
                folder.rename(outgoing(folder))
            incoming.rename(folder)
        finally:
            with suppress(OSError):  # the first error is the one to tell
                recover(folder)


def refuse_to_replace(folder: Path, others: Collection[str]) -> None:
    """Raises if there are any such files, which are in the way of our outputs and are not our own."""
    if others:
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        raise StorageError(
            f"Writing to {folder} would replace what pairnorm did not write there, or what has been changed since: "
            f"{', '.join(sorted(others)[:5])}{more}. Move or delete that, or choose another folder."
        )


def listed_files(folder: Path) -> set[Path]:
    """Returns the files of the model that is saved in this folder, by their path below it."""
    try:
        return {Path(name) for name in json.loads((folder / "model.json").read_bytes())["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def check_names(names: Iterable[str], folder: Path) -> None:
    """Refuses a folder whose list of its own files has a name that leads out of it."""
    for name in names:
        if not stays_inside(name):
            raise DataError(f"{folder} lists the file {name}, which is outside it. pairnorm did not write that list.")


def recover(folder: Path) -> None:
    """Tidies up after `replace_folder`, wherever it stopped. If that was between its renames, the old files return."""
    folder = folder.resolve()
    if outgoing(folder).exists() and not folder.exists():
        outgoing(folder).rename(folder)
    for leftover in (_incoming(folder), outgoing(folder)):
        if leftover.exists():
            shutil.rmtree(leftover)


def outgoing(folder: Path) -> Path:
    """Returns where the old files are between the two renames. After kill -9 just then, readers find them there."""
    return folder.with_name(f".{folder.name}.outgoing")


def _incoming(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.incoming")
