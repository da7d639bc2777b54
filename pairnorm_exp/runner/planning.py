"""Jobs → their trials, checked against the data and looked up in the store. Nothing is written here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import ConfigError, TooLarge
from ..plan.job import Job
from ..plan.metrics import criterion
from ..plan.records import DataSummary, Layout, Record
from ..plan.trial import Trial, plan
from ..store.entries import Store
from ..store.fits import Fits
from ..store.manifest import Manifest, PlannedJob
from ..train.forecast import Forecast, forecast
from ..train.machine import resolve_device
from ..train.scoring import guessing
from .datasets import Datasets
from .progress import warn


@dataclass(frozen=True)
class Part:
    """A job's trials for one split seed and point of its grid."""

    job: Job
    data: DataSummary
    trials: list[Trial]
    expected: Forecast


@dataclass(frozen=True)
class Planned:
    job: Job
    parts: list[Part]
    stored: dict[str, Record]

    @property
    def trials(self) -> dict[str, Trial]:
        return {trial.key: trial for part in self.parts for trial in part.trials}


class Planner:
    def __init__(self, datasets: Datasets, local: bool = True) -> None:
        """local: whether the jobs run on this machine. A cluster's nodes may have what it lacks."""
        self.datasets, self.local = datasets, local
        self.summaries: dict[tuple[str, str], DataSummary] = {}  # by name and fingerprint
        self.layouts: list[Layout] = []  # of those that came from tables

    def plan(self, job: Job) -> Planned:
        config = job.config
        if self.local:
            resolve_device(config.device)
        parts = [self._part(one) for one in job.parts()]
        keys = dict.fromkeys(trial.key for part in parts for trial in part.trials)
        found = [Store(config.store).get(key, warn) for key in keys] if config.store else []
        stored = {one.key: one.for_run(config) for one in found if one and one.answers(config)}
        if config.ensemble and config.store:  # a member's score is not enough
            stored = {key: record for key, record in stored.items() if Fits(config.store).get(key)}
        return Planned(job, parts, stored)

    def plan_all(self, jobs: Sequence[Job]) -> list[Planned]:
        """An ensemble does without the members that would not fit in memory."""
        planned = []
        for job in jobs:
            try:
                planned.append(self.plan(job))
            except TooLarge as error:
                if not job.config.ensemble or (job is jobs[-1] and not planned):
                    raise
                warn(f"Warning: {job.names.get('method', 'a member')} is left out of the ensemble. {error}")
        return planned

    def _part(self, job: Job) -> Part:
        config, dataset = job.config, self.datasets.get(job.config)
        # Before the fingerprint, which takes seconds for a large dataset; a refusal need not wait.
        expected = forecast(config, dataset, plan(config, "", len(dataset.splits)), self.local)
        identity = job.names["dataset"], dataset.fingerprint
        if identity not in self.summaries:
            guess = [guessing(dataset.y, split) for split in dataset.splits]
            self.summaries[identity] = dataset.summary(self.datasets.source(config).fingerprint, guess)
            self.layouts += [dataset.layout] if dataset.layout else []
        data = self.summaries[identity]
        if config.select_by == "auto":
            ranks = data.classes == 2 and all(guess["val_roc_auc"] for guess in data.guess)
            job = job.selecting_by("val_roc_auc" if ranks else "val_acc")
            config = job.config
        if any(guess[config.select_by] is None for guess in data.guess):
            raise ConfigError(
                f"select_by={config.select_by}, but the validation nodes are all of one class, so "
                f"{criterion(config.select_by).title} is undefined. Change the split, or use select_by=val_loss."
            )
        if beyond := [fold for fold in config.dataset.folds or () if fold >= data.folds]:
            raise ConfigError(
                f"dataset.folds has {beyond[0]}, and dataset={identity[0]} has only 0 to {data.folds - 1} here. "
                "dataset.split_seed draws other splits."
            )
        overflows = config.dataset.feature_norm == "none" and dataset.too_large
        trials = plan(config, dataset.fingerprint, len(dataset.splits), overflows)
        return Part(job, data, trials, expected)


def enter(manifest: Manifest, batch: Sequence[Planned]) -> None:
    manifest.jobs += [PlannedJob.of(part.job, part.data, part.trials) for one in batch for part in one.parts]
    manifest.grids = list(dict.fromkeys([*manifest.grids, *(f"impute.{k}" for one in batch for k in one.job.grid)]))


def awaited(
    batch: Sequence[Planned], finished: Mapping[str, Record]
) -> list[tuple[Planned, dict[str, tuple[str, float]]]]:
    """The jobs that have work to do, each with the description and cost of the trials that no job before it has."""
    work, seen = [], set[str]()
    for one in sorted(batch, key=lambda one: not one.job.config.measure):
        name = one.job.names["dataset"]
        new = {
            trial.key: (f"dataset={name} {trial}", part.expected.seconds(trial))
            for part in one.parts
            for trial in part.trials
            if trial.key not in one.stored and trial.key not in seen
            if not (trial.key in finished and finished[trial.key].answers(one.job.config))
        }
        seen.update(new)
        work += [(one, new)] if new else []
    return work
