"""Keeps a sweep's run folder. It has the trials run through Hydra, and writes the table whatever happens."""

import glob
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import PairNormError
from ..plan.records import Record
from ..report import write_report
from ..study.datasets import Datasets
from ..study.events import EnsemblesFitted, EpochEnded, Event, TrialEnded
from ..study.planning import PlannedTrial, failures_among, manifest_of
from ..study.running import look_up, run_trials
from ..study.select.objective import chosen_validation_score
from ..study.store.claiming import clear
from ..study.store.disk import write_whole
from ..study.store.manifest import Manifest, write_manifest
from ..study.store.outputs import Outputs
from ..study.store.runfolder import HANDOVER_PREFIX, LOG, MODEL, Journal, Records
from ..study.store.trials import FolderStore, Store
from .engine import Engine
from .heartbeat import Heartbeats
from .in_process import run_in_process
from .job import JobRunner, TrialsFailed
from .launch import Launch
from .messages import Messages
from .outcome import Outcome
from .progress import showing_progress

if TYPE_CHECKING:  # few sweeps need these
    from .in_workers import Workers
    from .logger import TrialLogger


class Sweep:
    """Takes trials in one batch or, from a search, in many. `add` and `compute` are called inside `running`.

    Args:
        folder: the run folder, which the caller has claimed.
        manifest: what is known of the sweep before it has any trial.
        just_written: the files in the folder that are this run's own when the first trials are added.
    """

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        just_written: Collection[str],
        datasets: Datasets,
        store: Store,
        engine: Engine,
        messages: Messages,
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.just_written = just_written
        self.datasets = datasets
        self.store = store
        self.engine = engine
        self.messages = messages
        self.trials: list[PlannedTrial] = []
        self.outcome = Outcome()
        self._passing_folder = folder / f"{HANDOVER_PREFIX}{uuid.uuid4().hex}"  # it lasts as long as the sweep
        self._heartbeats = Heartbeats(self._passing_folder)
        self._journal = Journal(folder)
        self._records = Records(folder)
        self._earlier_outputs: set[str] = set()  # an earlier run's model and predictions, while they are not replaced
        self._workers: Workers | None = None
        self._logger: TrialLogger | None = None
        self._at_the_end = ExitStack()

    @contextmanager
    def running(self, launch: Launch) -> Iterator[None]:
        """Once a trial has been added, whatever ends the block leads to a table, and is told in `outcome`."""
        self._launch = launch
        try:
            with self._noting_problems(), self._at_the_end:
                yield
                if self.trials and not self._count_unfinished():
                    self._conclude()
            with self._noting_problems():
                self.outcome.report = write_report([self.folder], self.folder, told=self.messages.told)
                self._log_finished_trials()
            self._note_gaps()
            if self._earlier_outputs:
                names = ", ".join(sorted(self._earlier_outputs))
                self.messages.warn(f"Warning: in {self.folder}, these are still those of an earlier run: {names}.")
        finally:
            shutil.rmtree(self._passing_folder, ignore_errors=True)
            if self._logger:
                self._logger.close()

    def add(self, trials: Sequence[PlannedTrial], copies: Mapping[str, bytes]) -> None:
        """Writes the trials to run.json.

        Args:
            copies: the user's own files that they need, by their path in the run folder.
        """
        if not self.trials:
            self._start(trials)
        for name in sorted(copies.keys() - set(self.manifest.copies)):
            Outputs(self.folder).claim([glob.escape(name)])  # a search may bring files that were not known at its start
            write_whole(self.folder / name, copies[name])
            self.manifest.copies.append(name)
        self.manifest.extend(manifest_of(trials))
        write_manifest(self.folder, self.manifest)
        self.trials += trials

    def _start(self, trials: Sequence[PlannedTrial]) -> None:
        """Clears the folder, and sets up the store, the workers and the logger."""
        config = trials[0].config
        if isinstance(self.store, FolderStore):
            _, missing = look_up(trials, self.store)
            if missing:
                self.store.check_writable()
            self.store.tidy()
        elif config.ensemble or not self.engine.in_process:  # fits are large, and workers share no memory
            self.store = FolderStore(self._passing_folder)
        self._earlier_outputs = clear(self.folder, self.just_written)
        self._records = Records(self.folder)

        if not self.engine.in_process:
            from .in_workers import Workers

            store = config.store or self._passing_folder
            self._workers = Workers(self.engine, self._passing_folder, self.datasets, store, self.messages)
            self._at_the_end.enter_context(self._workers.supervisor.watching())
        if config.logger:
            from .logger import TrialLogger

            self._logger = TrialLogger(config.logger, self.folder, self.messages.tell)
            self._loggers_records = Records(self.folder)  # the thread of the progress bar reads the others

    def compute(self, trials: Sequence[PlannedTrial], every_job: bool, at_once: int | None = None) -> dict[str, Record]:
        """Launches those of the trials' jobs that have something to train, and returns the records.

        Args:
            every_job: whether a callback listens to each job's events. Then even a job with nothing to train is
                launched, and no job trains the trials of a later one.
            at_once: the most jobs that the launcher gets in one call.
        """
        executor = partial(self._execute, trials, every_job, at_once)
        return run_trials(trials, self.datasets, self.store, executor, self._on_event)

    def _execute(
        self, trials: Sequence[PlannedTrial], every_job: bool, at_once: int | None, missing: Sequence[PlannedTrial]
    ) -> Mapping[str, Record]:
        """Is the executor that `run_trials` gets. A job is launched whole, since Hydra wants its score."""
        all_jobs = _by_overrides(trials)
        jobs = [all_jobs[overrides] for overrides in (all_jobs if every_job else _by_overrides(missing))]
        runner = JobRunner(self.datasets, self.store, self._journal, self._heartbeats)
        size = at_once or max(len(jobs), 1)
        with showing_progress(self._records, self._heartbeats, missing, self.messages):
            for first in range(0, len(jobs), size):
                batch = jobs[first : first + size]
                if self._workers:
                    errors = self._workers.run(batch, self._launch)
                else:
                    errors = run_in_process(batch, self._launch, runner, not every_job, self._log_finished_trials)
                self.outcome.problems += [
                    _job_failure(error) for error in errors if not isinstance(error, TrialsFailed)
                ]
                self._log_finished_trials()
        self._records.refresh()
        self.outcome.trained |= {key: self._records[key] for key in {one.key for one in missing} & self._records.keys()}
        return self._records

    def _on_event(self, event: Event) -> None:
        """Takes the news from outside Hydra's jobs."""
        if isinstance(event, TrialEnded):
            self._journal.append(event.record)
        elif isinstance(event, EnsemblesFitted):
            self._journal.append(*event.records)
            self.manifest.jobs.append(event.job)
            write_manifest(self.folder, self.manifest)
        elif not isinstance(event, EpochEnded):
            self.messages.tell(event)

    def validation_score(self, trials: Sequence[PlannedTrial]) -> float | None:
        """Returns the validation score of what a finished job chose, or None if it has no complete candidate."""
        return chosen_validation_score([planned.trial for planned in trials], self._records)

    def _conclude(self) -> None:
        """After the last job, this adds the ensembles, and writes what is made of the chosen model."""
        config = self.trials[0].config
        if not (config.ensemble or config.keeps_model):
            return
        from ..tabular.fitting import NoModel, fit_model
        from .model_outputs import write_chosen

        # A cluster trains the chosen trial again. Where the workers are local, this process does.
        executor = None if self.engine.local else self._launch_again
        try:
            chosen = fit_model(self.trials, self.datasets, self.store, executor, self._on_event)
        except NoModel as error:
            kept = " The earlier run's model is still in place." if MODEL in self._earlier_outputs else ""
            raise PairNormError(f"{error}{kept}") from None
        if chosen:
            for line in write_chosen(chosen, config, self.folder, self._earlier_outputs, self.messages):
                self.outcome.closing_lines.append(line)

    def _launch_again(self, trials: Sequence[PlannedTrial]) -> Mapping[str, Record]:
        return self._execute(trials, every_job=False, at_once=None, missing=trials)

    def _log_finished_trials(self) -> None:
        if self._logger:
            self._loggers_records.refresh()
            self._logger.catch_up(self.manifest.jobs, self._loggers_records)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (PairNormError, KeyboardInterrupt) as error:
            if not self.trials:
                raise
            self.outcome.incomplete = True
            self.outcome.interrupted |= isinstance(error, KeyboardInterrupt)
            self.outcome.problems.append("Interrupted." if isinstance(error, KeyboardInterrupt) else str(error))

    def _count_unfinished(self) -> int:
        self._records.refresh()
        return len({planned.key for planned in self.trials} - self._records.keys())

    def _note_gaps(self) -> None:
        """Tells the outcome of the trials that failed or never ended."""
        unfinished = self._count_unfinished()
        failed = len(failures_among(self.trials, self._records))
        if failed:
            self.outcome.problems.append(f"{failed} trials failed. Their errors are in {LOG} under {self.folder}.")
        if unfinished:
            has_store = self.trials[0].config.store is not None
            resume = "To resume, run the same command" if has_store else "With store=null nothing is kept; run"
            self.outcome.incomplete = True
            self.outcome.problems.append(
                f"{unfinished} trials are unfinished, so the table is partial. {resume}:\n  {self.manifest.command}"
            )


def _by_overrides(trials: Sequence[PlannedTrial]) -> dict[tuple[str, ...], list[PlannedTrial]]:
    """Returns the trials of each of Hydra's jobs."""
    jobs: dict[tuple[str, ...], list[PlannedTrial]] = {}
    for planned in trials:
        jobs.setdefault(tuple(planned.job.overrides), []).append(planned)
    return jobs


def _job_failure(error: BaseException) -> str:
    if "timed-out" in str(error):
        return "A job ran out of time. Raise hydra.launcher.timeout_min, or use hydra/launcher=slurm, which requeues."
    return f"A job failed: {error}"
