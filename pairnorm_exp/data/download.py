"""Finds or downloads a public dataset's files, and verifies them before anything opens them."""

import hashlib
import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pooch
import requests
from filelock import FileLock

from ..errors import DataError, StorageError

_TIMEOUT = (4, 15)  # seconds to connect, and between bytes
_LEVELS = ("", "Planetoid", "Coauthor", "Amazon", "HeterophilousGraphDataset")


def blob_id(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def raw_folder(name: str, files: dict[str, str], base_url: str, data_root: Path | None) -> Path:
    """`<data_root>/<name>/raw`, complete and verified. Nothing is written if the files are there.

    files: each file's git blob id, because that is what a source repository publishes for a pinned commit.
    """
    root = data_root or Path(pooch.os_cache("pairnorm-exp"))
    # torch_geometric names the folder as its caller spelled the dataset, and users often add a level.
    spellings = [root / level / spelled / "raw" for level in _LEVELS for spelled in (name, name.lower())]
    folder = next((path for path in spellings if path.is_dir()), spellings[0])
    if absent := [file for file in files if not (folder / file).is_file()]:
        lock = folder.parent / "download.lock"  # pooch has no locking
        by_hand = f"Put {', '.join(absent)} in {folder}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(lock):
                _download(folder, files, base_url)
        except requests.RequestException as error:
            raise DataError(
                f"Cannot download from {base_url} ({type(error).__name__}). "
                f"{by_hand}, or set data_root=DIR or dataset.url=MIRROR."
            ) from error
        except OSError as error:
            raise StorageError(f"Cannot save {name} ({error.strerror}). {by_hand}, or set data_root=DIR.") from error
        finally:
            with suppress(OSError):
                lock.unlink()
    for file, expected in files.items():
        if blob_id(folder / file) != expected:
            raise DataError(
                f"{folder / file} is damaged: its checksum is wrong. Delete it, and it is downloaded again."
            )
    return folder


def _download(folder: Path, files: dict[str, str], base_url: str) -> None:
    for file, expected in files.items():
        if (folder / file).is_file():
            continue

        def verified(url: str, temporary: str, _: Any, expected: str = expected) -> None:
            pooch.HTTPDownloader(timeout=_TIMEOUT)(url, temporary, None)
            if blob_id(Path(temporary)) != expected:
                raise DataError(f"{url} was cut off or is not the published file. Try again, or set dataset.url.")

        pooch.get_logger().setLevel(logging.WARNING)
        pooch.retrieve(f"{base_url.rstrip('/')}/{file}", None, fname=file, path=folder, downloader=verified)
        print(f"Downloaded {file}", file=sys.stderr)
