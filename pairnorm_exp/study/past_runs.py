"""Sums up run folders one by one. It needs neither torch nor pandas, so that a thousand take only seconds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..plan.records import Record
from ..wording import loosely
from .store.manifest import ListedTrial, Manifest, PlannedJob, read_manifest
from .store.runfolder import Records

Filters = Mapping[str, Sequence[str]]  # the values that a trial may have for each key


@dataclass(frozen=True)
class PastRun:
    """A run folder's plan, and the records of its trials."""

    folder: Path
    manifest: Manifest
    records: Mapping[str, Record]

    @classmethod
    def read(cls, folder: Path) -> "PastRun":
        manifest = read_manifest(folder)
        return cls(folder, manifest, Records(folder, manifest.format))

    def counts(self) -> tuple[int, int, int]:
        """Returns how many trials are done, have failed, and are left. A tuned candidate that diverged is done."""
        planned = {trial.key: trial for _, trial in self.trials_with({})}
        ended = [self.records[key] for key in planned if key in self.records]
        unscored = [record for record in ended if record.result is None]
        losers = [record for record in unscored if record.has_diverged and planned[record.key].seeds_if_chosen]
        failed = len(unscored) - len(losers)
        return len(ended) - failed, failed, len(planned) - len(ended)

    def trials_with(self, filters: Filters) -> Iterator[tuple[PlannedJob, ListedTrial]]:
        """Yields the trials that pass all the filters, each with its job."""
        wanted = {key: set(map(loosely, values)) for key, values in filters.items()}
        for job in self.manifest.jobs:
            for trial in job.trials:
                settings = trial_settings(job, trial) if wanted else {}
                if all(key in settings and _is_among(settings[key], values) for key, values in wanted.items()):
                    yield job, trial

    def best_validation(self, filters: Filters) -> tuple[str, float] | None:
        """Returns the name and value of the best validation score among those trials, in the first one's metric."""
        if self.manifest.is_untrained:
            return None
        trials = list(self.trials_with(filters))
        metric = trials[0][0].metric
        results = [self.records[trial.key].result for _, trial in trials if trial.key in self.records]
        scores = [result.scores.get(f"val_{metric.name}") for result in results if result]
        signed = [metric.sign * score for score in scores if score is not None]
        return (f"val_{metric.name}", metric.sign * max(signed)) if signed else None


def trial_settings(job: PlannedJob, trial: ListedTrial) -> dict[str, Any]:
    """Returns a trial's settings by dotted key."""
    own = {"depth": trial.depth, "norm.scale": trial.scale, "seed": trial.seed, "dataset.folds": trial.fold}
    return job.settings | own


def _is_among(value: Any, texts: set[str]) -> bool:
    return any(loosely(item) in texts for item in (value if isinstance(value, list) else [value]))
