"""Runs what was planned for a job: it trains the trials that the store lacks, and records each as it ends."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.dataset import Dataset
from ..errors import DataError, PairNormError
from ..kernels.allowance import allowing
from ..plan.config import Config
from ..plan.costs import Budget
from ..plan.records import Record
from ..study.datasets import Datasets
from ..study.interrupts import remembering_signals
from ..study.memory import budget_for
from ..study.planning import Part
from ..study.select.objective import chosen_validation_score
from ..study.store.disk import writing_to
from ..study.store.entries import Store
from ..study.store.fits import Fits
from ..study.store.runfolder import Journal, Records
from ..study.training import Ended, train
from ..train.forecast import forecast
from ..train.machine import usable_cores
from .heartbeat import Heartbeats


class TrialsFailed(PairNormError):
    """Ends a job in which some trials failed, after the others have finished."""


@dataclass(frozen=True)
class Assignment:
    """A job's parts, and where and with what they are to run. It is all that a worker is sent."""

    parts: list[Part]
    folder: Path  # the run folder
    heartbeats: Path  # the folder in which long trials note their epochs
    # These two are the launcher's share for one worker. None means all that the process may use.
    threads: int | None = None
    memory: Budget | None = None
    fits: Path | None = None  # the store that is to keep each trial's fitted model

    @property
    def config(self) -> Config:
        """The first part's config. The others differ from it only in the split seed and the filling's options."""
        return self.parts[0].job.config

    @property
    def cores(self) -> int:
        return self.config.threads or self.threads or usable_cores()

    def can_join(self, other: "Assignment") -> bool:
        """Says whether the trials of the two may train side by side."""
        are_threadsafe = self.parts[0].expected.threadsafe and other.parts[0].expected.threadsafe
        return are_threadsafe and self.cores > 1 and self._shared_settings() == other._shared_settings()

    def _shared_settings(self) -> tuple[object, ...]:
        config = self.config
        data = (config.dataset.loader, config.data_root)
        return self.cores, config.memory_gb, self.fits, config.store, config.measure, data


class JobLog:
    """A job's log. Its lines wait until it is opened, since a job may train before Hydra has made its folder."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.waiting: list[str] = []

    def open(self, path: Path) -> None:
        self.path = path
        self.flush()

    def write(self, text: str) -> None:
        self.waiting.append(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {text}\n")
        self.flush()

    def flush(self) -> None:
        if self.path and self.waiting:
            text = "".join(self.waiting)
            self.waiting = []
            with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write(text)


class JobRun:
    """One job as it runs. Its trials may be trained before its turn, beside those of an earlier job."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.log = JobLog()
        self.records: dict[str, Record] = {}  # by key, once its trials have been trained

    def run(self, datasets: Datasets, log: Path, later_jobs: Iterable["JobRun"] = ()) -> float | None:
        """Returns the validation score of what the job chose, or raises if one of its trials failed.

        Args:
            later_jobs: those that wait behind it, and whose trials it may train too.
        """
        self.log.open(log)
        if not self.records:
            company = [job for job in later_jobs if not job.records and self.assignment.can_join(job.assignment)]
            self._train(company, datasets)
        errors = [record.error for record in self.records.values() if record.error]
        if errors:
            raise TrialsFailed(f"{len(errors)} of {len(self.records)} trials failed, the first with {errors[0]}")
        trials = [trial for part in self.assignment.parts for trial in part.trials]
        return chosen_validation_score(trials, self.records)

    def _train(self, company: list["JobRun"], datasets: Datasets) -> None:
        try:
            records = _Ledger(self.assignment).train([self, *company], datasets)
        except BaseException:
            for job in company:  # their turn will not come
                self.log.waiting += job.log.waiting
                job.log.waiting = []
            self.log.flush()
            raise
        for job in (self, *company):
            job.records = {trial.key: records[trial.key] for part in job.assignment.parts for trial in part.trials}


class _Ledger:
    """Finds which trials of some jobs need training, and writes each one's outcome to the store and the run folder."""

    def __init__(self, assignment: Assignment) -> None:
        self.cores = assignment.cores
        self.journal = Journal(assignment.folder)
        self.heartbeats = Heartbeats(assignment.heartbeats)
        self.store = Store(assignment.config.store) if assignment.config.store else None
        self.fits = Fits(assignment.fits) if assignment.fits else None
        # Without a store, a job that the cluster has requeued still finds this run's trials.
        self.earlier = self.store or Records(assignment.folder)
        self.records: dict[str, Record] = {}
        self.logs: dict[str, JobLog] = {}  # by key, that of the first job that needs the trial trained

    def train(self, jobs: Sequence[JobRun], datasets: Datasets) -> dict[str, Record]:
        """Returns a record for every trial of the jobs, by key."""
        work = []
        for job in jobs:
            for part in job.assignment.parts:
                untrained = self._reuse(part, job.log)
                if untrained.trials:
                    work.append(_ready_here(untrained, datasets, job.assignment.memory))
        outcomes = train(work, self.cores, keep_fits=self.fits is not None)
        with remembering_signals() as raise_if_signalled, allowing(on_epoch=self.heartbeats.beat), closing(outcomes):
            for ended in outcomes:
                self.heartbeats.end(ended.trial.key)
                if ended.record.result is None:
                    raise_if_signalled()  # a signal may have caused this failure, which is then no failure
                self._record(ended)
        return self.records

    def _reuse(self, part: Part, log: JobLog) -> Part:
        """Records the trials that an earlier result answers, and returns the part with only the others."""
        config = part.job.config
        untrained = []
        reused = []
        for trial in part.trials:
            if trial.key in self.records or trial.key in self.logs:
                continue
            earlier = self.earlier.get(trial.key)
            if earlier and earlier.answers(config):
                self.records[trial.key] = earlier.for_run(config)
                if self.fits is None or self.fits.get(trial.key):
                    reused.append(self.records[trial.key])
                    continue
            untrained.append(trial)
            self.logs[trial.key] = log
        self.journal.append(*reused)
        log.write(f"{len(part.trials)} trials, {len(part.trials) - len(untrained)} reused; threads: {self.cores}")
        return replace(part, trials=untrained)

    def _record(self, ended: Ended) -> None:
        trial, record = ended.trial, ended.record
        if record.result is None:
            self.logs[trial.key].write(f"failed: {trial}\n{ended.traceback}")
            self.records[trial.key] = record
        else:
            if self.fits and ended.fit:
                self.fits.put(trial.key, ended.fit)
            if trial.key not in self.records:  # else it was trained again only for its fit, and its record stands
                if self.store:
                    self.store.put(trial, record.completed_by(self.store.get(trial.key)))
                self.records[trial.key] = record
            column = "val_acc" if "val_acc" in record.result.scores else "val_r2"
            self.logs[trial.key].write(f"ok: {trial} {column}={record.result.scores[column]:.4f}")
        self.journal.append(self.records[trial.key])


def _ready_here(part: Part, datasets: Datasets, share: Budget | None) -> tuple[Part, Dataset]:
    """Returns the part with its dataset, and with a forecast for this machine, which the plan may not have seen."""
    config = part.job.config
    dataset = datasets.get(config)
    if dataset.fingerprint != part.data.fingerprint:
        raise DataError(f"dataset={config.dataset.loader.name} has changed since the sweep began. Run it again.")
    return replace(part, expected=forecast(config, dataset, part.trials, budget_for(config, share))), dataset
