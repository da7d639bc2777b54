"""Finds or downloads a public dataset's files, and verifies them before anything opens them."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path

import pooch
import requests
from filelock import FileLock

from ..errors import DataError, StorageError

_SECONDS_TO_CONNECT = 4
_SECONDS_BETWEEN_BYTES = 15
# Users of torch_geometric often keep a dataset in a folder that is named after its class.
_USUAL_SUBFOLDERS = ("", "Planetoid", "Coauthor", "Amazon", "HeterophilousGraphDataset")


def blob_id(path: Path) -> str:
    """Returns the hash by which git knows a file's content."""
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def raw_folder(name: str, blob_ids: dict[str, str], base_url: str, data_root: Path | None) -> Path:
    """Returns the folder `<data_root>/<name>/raw`, complete and verified. Nothing is written if the files are there.

    Args:
        name: The dataset's name.
        blob_ids: Each file's git blob id, because that is what a source repository publishes for a pinned commit.
        base_url: The address of the folder from which absent files are downloaded.
        data_root: The folder of all datasets, or None for the user's cache folder.
    """
    folder = _find_folder(name, root=root_folder(data_root))
    complete_and_verify(folder, blob_ids, base_url, remedy="data_root=DIR or dataset.url=MIRROR")
    return folder


def root_folder(data_root: Path | None) -> Path:
    """Returns the folder of all datasets."""
    return data_root or Path(pooch.os_cache("pairnorm-exp"))


def complete_and_verify(folder: Path, blob_ids: dict[str, str], base_url: str, remedy: str) -> None:
    """Downloads the files that the folder lacks, and checks them all. `remedy` is what to set if that fails."""
    _download_absent_files(folder, blob_ids=blob_ids, base_url=base_url, remedy=remedy)
    for file, expected_id in blob_ids.items():
        if blob_id(folder / file) != expected_id:
            raise DataError(
                f"{folder / file} is damaged: its checksum is wrong. Delete it, and it is downloaded again."
            )


def _find_folder(name: str, root: Path) -> Path:
    """Returns the folder in which the user already has the dataset, or else the one in which it belongs."""
    for subfolder in _USUAL_SUBFOLDERS:
        for spelling in (name, name.lower()):  # torch_geometric names the folder as its caller spelled the dataset
            folder = root / subfolder / spelling / "raw"
            if folder.is_dir():
                return folder
    return root / name / "raw"


def _download_absent_files(folder: Path, blob_ids: dict[str, str], base_url: str, remedy: str) -> None:
    absent = [file for file in blob_ids if not (folder / file).is_file()]
    if not absent:
        return
    lock = folder.parent / "download.lock"  # pooch has no locking
    by_hand = f"Put {', '.join(absent)} in {folder}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            for file, expected_id in blob_ids.items():
                if not (folder / file).is_file():  # another job may have fetched it while this one waited
                    _download(folder / file, f"{base_url.rstrip('/')}/{file}", expected_id)
    except requests.RequestException as error:
        raise DataError(
            f"Cannot download from {base_url} ({type(error).__name__}). {by_hand}, or set {remedy}."
        ) from error
    except OSError as error:
        raise StorageError(f"Cannot save the download ({error.strerror}). {by_hand}, or set data_root=DIR.") from error
    finally:
        with suppress(OSError):
            lock.unlink()


def _download(path: Path, url: str, expected_id: str) -> None:
    """Downloads one file, which appears at its path only once it is verified."""
    partial = path.with_name(f".{path.name}.part")  # the next download replaces one that a killed run has left
    try:
        pooch.HTTPDownloader(timeout=(_SECONDS_TO_CONNECT, _SECONDS_BETWEEN_BYTES))(url, str(partial), None)
        if blob_id(partial) != expected_id:
            raise DataError(f"{url} was cut off or is not the published file. Try again, or set dataset.url.")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    print(f"Downloaded {path.name}", file=sys.stderr)
