"""The store has one JSON file for each finished trial, at `v<format>/<first two digits>/<key>.json`."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from ...plan.records import Record
from ...plan.trial import Ensemble, Trial
from .disk import remove_temporaries, write_whole, writing_to
from .encoding import decode, encode

FORMAT = 1


class Store:
    """The finished trials of all runs, by key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / f"v{FORMAT}"

    def path(self, key: str, suffix: str = ".json") -> Path:
        return self.folder / key[:2] / f"{key}{suffix}"

    def check_writable(self) -> None:
        """Raises now if an entry could not be written later."""
        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.folder, buffering=0) as probe:
                probe.write(b"0")

    def tidy(self) -> None:
        """Removes the temporary files of runs that were killed. Runs that are writing now come to no harm."""
        remove_temporaries(self.folder, ["*"])

    def get(self, key: str, warn: Callable[[str], None] | None = None) -> Record | None:
        """Returns None for an entry that is absent or damaged. `warn` is told of the latter."""
        try:
            record = decode(self.path(key).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            record = None
        if record and record.key == key:
            return record
        if warn:
            warn(f"Warning: the stored entry {self.path(key)} is damaged; its trial is computed again.")
        return None

    def put(self, trial: Trial | Ensemble, record: Record) -> None:
        write_whole(self.path(trial.key), encode(record, format=FORMAT, trial=trial.stored_form.describe()))
