"""A whole sweep: reuse what is stored, launch the rest, and always write the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import PairNormError
from ..plan.config import Config
from ..plan.job import one_task
from ..report import write_report
from ..select.cells import best_trial
from ..select.results import read_results
from ..store import runfolder
from ..store.disk import write_whole
from ..store.entries import Store
from ..store.fits import Fits
from ..store.manifest import Manifest, write_manifest
from ..store.runfolder import LOG, Journal, Records
from .chosen import Chosen
from .ensembles import Candidate, describe, plan_ensembles, train_ensemble
from .job import Assignment, Running, TrialsFailed
from .outcome import Outcome
from .planning import Planned, Planner, awaited, enter
from .progress import showing, warn
from .queue import DiskFull, JobQueue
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
        self.queue = JobQueue.below(folder, planner.datasets, engine.in_process)
        self.supervisor = Supervisor(engine, self.queue.folder.name)
        self.records = Records(folder)

    @contextmanager
    def running(self, launch: Launch) -> Iterator[None]:
        """Once a job has been added, whatever ends the block leads to a table and is told in `outcome`."""
        self.engine.check()
        self.launch = launch
        try:
            with self._noting_problems(), self.supervisor.watching():
                yield
                if self.planned and not self._unfinished():
                    self._conclude()
            with self._noting_problems():
                self.outcome.report = write_report([self.folder], self.folder)
            self.outcome.problems += self._gaps()
        finally:
            self.queue.clear()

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
        enter(self.manifest, batch)
        write_manifest(self.folder, self.manifest)
        Journal(self.folder).append(*(record for one in batch for record in one.stored.values()))
        self.planned += batch
        self.records.refresh()

    def compute(self, batch: Sequence[Planned], every_job: bool, at_once: int | None = None) -> None:
        """at_once: the most jobs that the launcher gets in one call.

        every_job: someone listens to each job's events. So none is left out, and each trains in its own turn.
        """
        work, self.queue.ahead = awaited(batch, self.records), not every_job
        jobs = list(batch) if every_job else [one for one, _ in work]
        costs = {key: cost for _, trials in work for key, cost in trials.items()}
        size = at_once or max(len(jobs), 1)
        with showing(self.records, costs, lines=not self.manifest.searched):
            for first in range(0, len(jobs), size):
                chunk = jobs[first : first + size]
                self._launch([(one, self.assignment(one, len(chunk))) for one in chunk])

    def assignment(self, planned: Planned, beside: int = 1) -> Assignment:
        parts = [(part.job.config, part.trials) for part in planned.parts]
        keep = self._keep(planned.job.config) if planned.job.config.ensemble else None
        return Assignment(parts, self.folder, self.engine.threads(beside), keep, planned.parts[0].expected.threadsafe)

    def _launch(self, waiting: Sequence[tuple[Planned, Assignment]]) -> None:
        """A worker's death gets one more try. A trial that fails by itself would only fail again."""
        for attempt in (1, 2):
            numbers = range(self.launched, self.launched + len(waiting))
            self.launched = numbers.stop
            for number, (_, assignment) in zip(numbers, waiting, strict=True):
                self.queue.put(number, assignment)
            try:
                with self.supervisor.launching():
                    errors = self.launch([planned.job.overrides for planned, _ in waiting], numbers.start)
            except DiskFull as full:
                raise full.args[0] from None
            except PairNormError:
                raise
            except Exception as error:
                cause = _cause(error)
                if not self.queue.started(numbers) and type(error).__name__ != "TerminatedWorkerError":
                    raise Abandoned(
                        f"The launcher could not start the jobs ({cause}). Check hydra.launcher."
                    ) from error
            else:
                self.outcome.problems += [_job_failure(one) for one in errors if not isinstance(one, TrialsFailed)]
                return
            records = Records(self.folder)
            waiting = [pair for pair in waiting if pair[0].trials.keys() - records.keys()]
            if not waiting:
                return
            if attempt == 1:
                warn(f"A worker was lost ({cause}). Trying the {len(waiting)} unfinished jobs once more.")
        raise Abandoned(
            f"A worker was lost twice ({cause}). Most likely the system killed it for lack of memory, or it hit a "
            "cluster limit. Use fewer workers (hydra.launcher.n_jobs), a lower memory_gb, or ask the cluster for more."
        )

    def _unfinished(self) -> int:
        self.records.refresh()
        return len({key for planned in self.planned for key in planned.trials} - self.records.keys())

    def _gaps(self) -> list[str]:
        unfinished, failed = self._unfinished(), sum(record.status != "ok" for record in self.records.values())
        lines = [f"{failed} trials failed. Their errors are in {LOG} under {self.folder}."] if failed else []
        if unfinished:
            self.outcome.incomplete = True
            stored = self.planned[0].job.config.store
            resume = "To resume, run the same command" if stored else "With store=null nothing is kept; run"
            lines.append(
                f"{unfinished} trials are unfinished, so the table is partial. {resume}:\n  {self.manifest.command}"
            )
        return lines

    def _conclude(self) -> None:
        """After the last job: the ensembles, and what is made of the chosen model."""
        config, datasets = self.planned[0].job.config, self.planner.datasets
        if not (config.ensemble or config.keeps_model):
            return
        candidates = {t.key: Candidate(t, part) for one in self.planned for part in one.parts for t in part.trials}
        fits = Fits(self._keep(config))
        cells = read_results([self.folder]).cells if config.ensemble else []
        for ensembles in plan_ensembles(cells, candidates, config.portfolios):
            Journal(self.folder).append(*(train_ensemble(one, fits, datasets, self.records) for one in ensembles))
            self.manifest.jobs.append(describe(ensembles, self.manifest.swept))
            write_manifest(self.folder, self.manifest)
            candidates |= {one.trial.key: one for one in ensembles}
        self.records.refresh()
        results = read_results([self.folder])
        if (key := best_trial(results.cells)) is None and config.keeps_model:
            raise PairNormError("No model: no candidate finished with every seed.")
        if key is None or not one_task(one.job for one in self.planned):
            return
        if not fits.get(key):
            self._retrain(candidates[key])
        chosen = Chosen(candidates[key], fits, datasets.get(candidates[key].part.job.config))
        chosen.write_assessment(self.folder, results, candidates, self.records)
        if config.predict:
            chosen.write_predictions(self.folder, self.records[key])
        if config.keeps_model:
            chosen.write_model(self.folder)

    def _keep(self, config: Config) -> Path:
        """The store for logits and weights."""
        return config.store or self.queue.folder

    def _retrain(self, candidate: Candidate) -> None:
        """For its weights, which only an ensemble's members keep at once: where it was trained, on as many threads."""
        trial, config, where = candidate.trial, candidate.part.job.config, self.records[candidate.trial.key].environment
        print(f"Training the chosen trial once more, for its weights: {trial}", flush=True)
        same = where.threads if where and not candidate.part.expected.threadsafe else config.threads
        again = replace(config, measure=False, diagnose=False, threads=same)
        assignment = Assignment([(again, [trial])], self.folder, None, self._keep(config))
        if self.engine.local:
            Running(assignment).run(self.planner.datasets, self.folder / LOG)
        else:
            self._launch([(next(one for one in self.planned if trial.key in one.trials), assignment)])


def _cause(error: BaseException) -> str:
    """The first line; or Slurm's own words, which submitit puts further down."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    said = [line for line in lines if "error:" in line.lower() and not line.startswith("raise")]
    return f"{type(error).__name__}: {' '.join(said[-2:] or lines[:1]).rstrip('.')}"


def _job_failure(error: BaseException) -> str:
    if "timed-out" in str(error):
        return "A job ran out of time. Raise hydra.launcher.timeout_min, or use hydra/launcher=slurm, which requeues."
    return f"A job failed: {error}"
