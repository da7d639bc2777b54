"""The store keeps finished trials by key, and the fitted models of those that are needed again."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from ...errors import DataError, PairNormWarning
from ...plan.records import Record
from ...plan.trial import Ensemble, Trial
from ...train.fitted import FittedMethod
from .disk import remove_temporaries, write_whole, writing_to
from .encoding import decode, encode
from .fits import FIT_SUFFIX, StoredFit

FORMAT = 1


class Store:
    """Keeps trials in memory. It keeps failures too, so that one command tries no trial twice."""

    def __init__(self) -> None:
        self._records: dict[str, Record] = {}
        self._fits: dict[str, StoredFit] = {}

    def get(self, key: str) -> Record | None:
        return self._records.get(key)

    def put(self, trial: Trial | Ensemble, record: Record) -> None:
        self._records[trial.key] = record

    def get_fit(self, key: str) -> StoredFit | None:
        return self._fits.get(key)

    def put_fit(self, key: str, fit: StoredFit) -> None:
        self._fits[key] = fit.on_cpu()

    def need_fit(self, key: str) -> StoredFit:
        """Returns a fit that was stored earlier in this run, or raises if it has been lost since."""
        fit = self.get_fit(key)
        if fit is None:
            raise DataError(f"The store's file {key}{FIT_SUFFIX} is damaged or absent. Run the same command again.")
        return fit

    def fitted_method(self, trial: Trial) -> FittedMethod:
        fit = self.need_fit(trial.key)
        return FittedMethod(trial=trial, scaler=fit.scaler, state=fit.state, own_logits=fit.logits)


class FolderStore(Store):
    """Keeps each finished trial in a JSON file, at `v<format>/<first two digits>/<key>.json`. Failures stay in memory.

    Args:
        warn: is told once of each entry that is damaged. Such an entry counts as absent.
    """

    def __init__(self, folder: Path, warn: Callable[[PairNormWarning], None] = lambda warning: None) -> None:
        super().__init__()
        self.root = folder
        self.folder = folder / f"v{FORMAT}"
        self._warn = warn
        self._damaged: set[str] = set()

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

    def get(self, key: str) -> Record | None:
        return super().get(key) or self._read(key)

    def _read(self, key: str) -> Record | None:
        try:
            record = decode(self.path(key).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            record = None
        if record and record.key == key:
            return record
        if key not in self._damaged:
            self._damaged.add(key)
            self._warn(PairNormWarning(f"the stored entry {self.path(key)} is damaged; its trial is computed again."))
        return None

    def put(self, trial: Trial | Ensemble, record: Record) -> None:
        if record.result is None:
            super().put(trial, record)
        else:
            write_whole(self.path(trial.key), encode(record, format=FORMAT, trial=trial.describe()))

    def get_fit(self, key: str) -> StoredFit | None:
        try:
            return StoredFit.decode(key, self.path(key, FIT_SUFFIX).read_bytes())
        except OSError:
            return None

    def put_fit(self, key: str, fit: StoredFit) -> None:
        write_whole(self.path(key, FIT_SUFFIX), fit.encode(key))


def open_store(folder: Path | None, warn: Callable[[PairNormWarning], None]) -> Store:
    """Returns the store that the key `store` stands for."""
    return FolderStore(folder, warn) if folder else Store()
