"""A whole sweep: reuse what is stored, launch the rest, and always write the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import PairNormError
from ..report import Report, write_report
from ..select.cells import best_trial
from ..store import runfolder
from ..store.disk import write_whole
from ..store.entries import Store
from ..store.fits import Fits
from ..store.manifest import Manifest, PlannedJob, write_manifest
from ..store.runfolder import LOG, Journal, Records
from .handover import Desk, DiskFull
from .job import Assignment, TrialsFailed, run_job
from .outcome import Outcome
from .planning import Planned, Planner, awaited
from .predict import write_predictions
from .progress import showing, warn
from .workers import Engine, Supervisor

# Runs jobs, given by their overrides and numbered from the int on. Returns the exceptions that ended any of them.
Launch = Callable[[Sequence[list[str]], int], list[BaseException]]


class Abandoned(PairNormError):
    """No further job can run."""


class Sweep:
    """Takes its jobs in one batch or, from a search, in many."""

    def __init__(self, manifest: Manifest, planner: Planner, engine: Engine, folder: Path, multirun: bool) -> None:
        self.manifest, self.planner, self.engine, self.folder = manifest, planner, engine, folder
        self.multirun, self.outcome, self.planned, self.launched = multirun, Outcome(), list[Planned](), 0
        self.desk = Desk.below(folder, planner.datasets, engine.in_process)
        self.supervisor = Supervisor(engine, self.desk.folder.name)
        self.records = Records(folder)

    @contextmanager
    def running(self, launch: Launch) -> Iterator[None]:
        """Once a job has been added, whatever ends the block leads to a table and is told in `outcome`."""
        self.engine.check()
        self.launch = launch
        try:
            with self._noting_problems(), self.supervisor.watching():
                yield
            with self._noting_problems():
                self.outcome.report = write_report([self.folder], self.folder)
            self.outcome.problems += self._gaps()
            if self.outcome.report and self.planned[0].job.config.predict and not self.outcome.interrupted:
                with self._noting_problems(), self.supervisor.watching():
                    self._predict(self.outcome.report)
        finally:
            self.desk.clear()

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (PairNormError, KeyboardInterrupt) as error:
            if not self.planned:
                raise
            self.outcome.incomplete = True
            self.outcome.interrupted |= isinstance(error, KeyboardInterrupt)
            self.outcome.problems.append(str(error) if isinstance(error, PairNormError) else "Interrupted.")

    def add(self, batch: Sequence[Planned], copies: Mapping[str, bytes]) -> None:
        """Records the jobs and their stored trials. copies: the user's own files, by path in the run folder."""
        for store in {one.job.config.store for one in batch if awaited([one], {})}:
            if store:
                Store(store).check_writable()
        if not self.planned:
            runfolder.begin(self.folder, self.multirun)
            self.records = Records(self.folder)
        for name in sorted(copies.keys() - set(self.manifest.copies)):
            write_whole(self.folder / name, copies[name])
            self.manifest.copies.append(name)
        self.manifest.jobs += [PlannedJob.of(part.job, part.data, part.trials) for one in batch for part in one.parts]
        write_manifest(self.folder, self.manifest)
        Journal(self.folder).append(*(record for one in batch for record in one.stored.values()))
        self.planned += batch
        self.records.refresh()

    def compute(self, batch: Sequence[Planned], every_job: bool, at_once: int | None = None) -> None:
        """every_job: launch those with nothing to compute too. at_once: the most that the launcher gets in one call."""
        work = awaited(batch, self.records)
        jobs = list(batch) if every_job else [one for one, _ in work]
        costs = {key: cost for _, trials in work for key, cost in trials.items()}
        size = at_once or max(len(jobs), 1)
        with showing(self.records, costs, lines=not self.manifest.searched):
            for first in range(0, len(jobs), size):
                chunk = jobs[first : first + size]
                self._launch([(one, self.assignment(one, len(chunk))) for one in chunk])

    def assignment(self, planned: Planned, beside: int = 1) -> Assignment:
        parts = [(part.job.config, part.trials) for part in planned.parts]
        return Assignment(parts, self.folder, self.engine.threads(beside))

    def _launch(self, waiting: Sequence[tuple[Planned, Assignment]]) -> None:
        """A worker's death gets one more try. A trial that fails by itself would only fail again."""
        for attempt in (1, 2):
            numbers = range(self.launched, self.launched + len(waiting))
            self.launched = numbers.stop
            for number, (_, assignment) in zip(numbers, waiting, strict=True):
                self.desk.put(number, assignment)
            try:
                with self.supervisor.launching():
                    errors = self.launch([planned.job.overrides for planned, _ in waiting], numbers.start)
            except DiskFull as full:
                raise full.args[0] from None
            except PairNormError:
                raise
            except Exception as error:
                cause = _cause(error)
                if not self.desk.started(numbers) and type(error).__name__ != "TerminatedWorkerError":
                    raise Abandoned(
                        f"The launcher could not start the jobs ({cause}). Check hydra.launcher."
                    ) from error
            else:
                self.outcome.problems += [_job_failure(one) for one in errors if not isinstance(one, TrialsFailed)]
                return
            records = Records(self.folder)
            waiting = [pair for pair in waiting if pair[1].keep or pair[0].trials.keys() - records.keys()]
            if not waiting:
                return
            if attempt == 1:
                warn(f"A worker was lost ({cause}). Trying the {len(waiting)} unfinished jobs once more.")
        raise Abandoned(
            f"A worker was lost twice ({cause}). Most likely the system killed it for lack of memory, or it hit a "
            "cluster limit. Use fewer workers (hydra.launcher.n_jobs), a lower memory_gb, or ask the cluster for more."
        )

    def _gaps(self) -> list[str]:
        self.records.refresh()
        keys = {key for planned in self.planned for key in planned.trials}
        failed = sum(self.records[key].status != "ok" for key in keys & self.records.keys())
        lines = [f"{failed} trials failed. Their errors are in {LOG} under {self.folder}."] if failed else []
        if unfinished := len(keys - self.records.keys()):
            self.outcome.incomplete = True
            stored = self.planned[0].job.config.store
            resume = "To resume, run the same command" if stored else "With store=null nothing is kept; run"
            lines.append(
                f"{unfinished} trials are unfinished, so the table is partial. {resume}:\n  {self.manifest.command}"
            )
        return lines

    def _predict(self, report: Report) -> None:
        """The chosen trial is trained once more unless its fit is stored: where it was, on as many threads."""
        key = best_trial(report.cells)
        if key is None:
            raise PairNormError("No predictions: no candidate finished with every seed.")
        planned = next(one for one in self.planned if key in one.trials)
        trial, record = planned.trials[key], self.records[key]
        config = next(part.job.config for part in planned.parts if trial in part.trials)
        keep = config.store or self.desk.folder
        print(f"Predicting with {trial}", flush=True)
        if not Fits(keep).has(key):
            again = replace(config, measure=False, threads=record.environment.threads if record.environment else None)
            assignment = Assignment([(again, [trial])], self.folder, None, keep)
            if self.engine.local:
                run_job(assignment, self.planner.datasets, self.folder / LOG)
            else:
                self._launch([(planned, assignment)])
        if (fit := Fits(keep).get(key)) is None:
            raise PairNormError(f"No predictions: retraining {trial} failed. See {LOG} under {self.folder}.")
        write_predictions(fit, self.planner.datasets.get(config), trial, record, self.folder)


def _cause(error: BaseException) -> str:
    """The first line; or Slurm's own words, which submitit puts further down."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    said = [line for line in lines if "error:" in line.lower() and not line.startswith("raise")]
    return f"{type(error).__name__}: {' '.join(said[-2:] or lines[:1]).rstrip('.')}"


def _job_failure(error: BaseException) -> str:
    if "timed-out" in str(error):
        return "A job ran out of time. Raise hydra.launcher.timeout_min, or use hydra/launcher=slurm, which requeues."
    return f"A job failed: {error}"
