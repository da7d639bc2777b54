"""A whole sweep: check every job, reuse what is stored, launch the rest, and always write the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import StorageError
from ..plan.trial import Trial, plan
from ..report import Report, write_report
from ..store import runfolder
from ..store.entries import Record, Store, answers
from ..store.manifest import Job, describe
from ..store.runfolder import Journal, Records
from ..train.forecast import GIB, Forecast, forecast
from ..train.machine import resolve_device
from .job import Datasets
from .predict import write_predictions
from .progress import duration, showing, warn
from .workers import Engine

# Runs the jobs and returns the exceptions that ended any of them. Raises if a worker dies.
Launch = Callable[[Sequence[Job], Engine], list[BaseException]]


@dataclass
class Planned:
    job: Job
    data: dict[str, Any]
    trials: list[Trial]
    expected: Forecast
    stored: dict[str, Record]

    def missing(self, records: dict[str, Record]) -> list[Trial]:
        return [trial for trial in self.trials if not answers(records.get(trial.key), self.job.config.measure)]


@dataclass
class Outcome:
    report: Report | None = None  # None after a dry run
    problems: list[str] = field(default_factory=list)


class Interrupted(KeyboardInterrupt):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__(*outcome.problems)
        self.outcome = outcome


class Sweep:
    """Making one loads every dataset and refuses what cannot run; nothing is trained until `execute`."""

    def __init__(self, jobs: Sequence[Job], launcher: dict[str, Any], datasets: Datasets) -> None:
        self.launcher, self.datasets, self.config = launcher, datasets, jobs[0].config
        if Engine.of(launcher, len(jobs)).local:  # a cluster's nodes may have what this machine lacks
            for job in jobs:
                resolve_device(job.config.device)
        self._summaries: dict[tuple[str, str], dict[str, Any]] = {}
        self.planned = [self._plan(job) for job in jobs]
        self.awaited: dict[str, tuple[str, float]] = {}
        self.launched: list[Planned] = []
        for planned in sorted(self.planned, key=lambda one: not one.job.config.measure):
            if new := [trial for trial in planned.missing(planned.stored) if trial.key not in self.awaited]:
                self.launched.append(planned)
                name = planned.job.names["dataset"]
                self.awaited |= {t.key: (f"dataset={name} {t}", planned.expected.core_seconds[t.key]) for t in new}

    def _plan(self, job: Job) -> Planned:
        config, dataset = job.config, self.datasets.get(job.config)
        identity = job.names["dataset"], dataset.fingerprint
        if identity not in self._summaries:
            self._summaries[identity] = dataset.summary()
        trials = plan(config, dataset.fingerprint, len(dataset.splits))
        expected = forecast(config, dataset, trials)
        found = [Store(config.store).get(trial.key, warn) for trial in trials] if config.store else []
        stored = {record["key"]: record for record in found if record and answers(record, config.measure)}
        return Planned(job, self._summaries[identity], trials, expected, stored)

    def announce(self, default_threads: int) -> None:
        for (name, _), data in self._summaries.items():
            splits = f"{data['folds']} splits, the first" if data["folds"] > 1 else "split"
            print(
                f"{name}: {data['nodes']:,} nodes, {data['edges']:,} edges, {data['features']:,} features, "
                f"{data['classes']} classes\n  {data['without_features'] / data['nodes']:.1%} without features, "
                f"{data['without_label'] / data['nodes']:.1%} without a label\n"
                f"  {data['split']} {splits}: {data['train']:,} train, {data['val']:,} val, {data['test']:,} test",
                *data["notes"],
                sep="\n  ",
            )
        total = len({trial.key for planned in self.planned for trial in planned.trials})
        print(f"{total} trials: {total - len(self.awaited)} reused from the store, {len(self.awaited)} to compute.")
        if self.awaited:
            engine = Engine.of(self.launcher, len(self.launched))
            threads = self.config.threads or engine.threads or default_threads
            seconds = sum(cost for _, cost in self.awaited.values()) / (engine.workers * threads**0.5)
            peak = max(planned.expected.peak for planned in self.launched) / GIB
            print(f"Rough estimate on a CPU: {duration(seconds)}, {peak:.1f} GiB of memory per worker.")
        print(end="", flush=True)

    def execute(self, folder: Path, command: str, swept: Sequence[str], launch: Launch) -> Outcome:
        for store in {planned.job.config.store for planned in self.launched}:
            if store:
                Store(store).check_writable()
        runfolder.begin(folder, describe(command, swept, [(p.job, p.data, p.trials) for p in self.planned]))
        Journal(folder).append(*(record for planned in self.planned for record in planned.stored.values()))
        outcome, interrupted, records = Outcome(), False, Records(folder)
        try:
            if self.launched:
                with showing(records, self.awaited):
                    outcome.problems += self._launch(folder, launch)
        except KeyboardInterrupt:
            interrupted = True
            outcome.problems.append("Interrupted.")
        try:
            outcome.report = write_report([folder], folder)
        except StorageError as error:
            outcome.problems.append(str(error))
        outcome.problems += self._gaps(records, folder, command)
        if interrupted:
            raise Interrupted(outcome)
        if self.config.predict and outcome.report:
            jobs = {trial.key: (planned.job.config, trial) for planned in self.planned for trial in planned.trials}
            write_predictions(outcome.report, jobs, records, self.datasets, folder)
        return outcome

    def _launch(self, folder: Path, launch: Launch) -> list[str]:
        """A worker's death gets one more try. A trial that fails by itself would only fail again."""
        engine, waiting = Engine.of(self.launcher, len(self.launched)), self.launched
        for attempt in (1, 2):
            try:
                with engine.supervising():
                    errors = launch([planned.job for planned in waiting], engine)
                return list(dict.fromkeys(f"A job failed: {error}" for error in errors))
            except StorageError as error:
                return [str(error)]
            except Exception as error:
                cause = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0]}"
            records = Records(folder)
            waiting = [one for one in waiting if any(trial.key not in records for trial in one.trials)]
            if not waiting:
                return []
            if attempt == 1:
                warn(f"A worker was lost ({cause}) Trying the {len(waiting)} unfinished jobs once more.")
        return [
            f"A worker was lost twice ({cause}) Most likely the system killed it for lack of memory, or it hit a "
            "cluster limit. Use fewer workers (hydra.launcher.n_jobs), a lower memory_gb, or ask the cluster for more."
        ]

    def _gaps(self, records: Records, folder: Path, command: str) -> list[str]:
        failed = sum(records[key]["status"] != "ok" for key in self.awaited if key in records)
        unfinished = sum(key not in records for key in self.awaited)
        lines = [f"{failed} trials failed. Their errors are in pairnorm.log under {folder}."] if failed else []
        if unfinished:
            resume = "To resume, run the same command" if self.config.store else "With store=null nothing is kept; run"
            lines.append(f"{unfinished} trials are unfinished, so the table is partial. {resume}:\n  {command}")
        return lines
